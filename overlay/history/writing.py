"""Our own records. Each begins as a draft, which acts at home at once and is sealed after a sync."""

import os
from collections.abc import Sequence

from overlay.delivery.context import Context
from overlay.history import admission
from overlay.history.chains import ends
from overlay.history.intake import Intake, Taken
from overlay.history.introducing import Introducing
from overlay.history.keys import Keys
from overlay.history.ranges import View
from overlay.history.roster import Change, read_change, resolve
from overlay.history.statements import Statements
from overlay.history.store import Held, State, Store, thread_of
from overlay.store.database import Database
from overlay.wire import limits
from overlay.wire.errors import Code, Violation
from overlay.wire.identity import public_key
from overlay.wire.kinds import ORDERS, RECORDS, Kind, Merge, Sort, is_chained, merge_of
from overlay.wire.primitives import SIGNATURE_BYTES
from overlay.wire.records import check_size
from overlay.wire.schema.history_pb2 import Header, Record, RosterChange
from overlay.wire.spaces import END, FIRST_POSITION, FIRST_STEP, LAST_STEP, Parsed, sign_record
from recsys.errors import UserError

_SPARE = 0.9  # of a quota; the rest is for keys, their copies and what sealing adds
_SEALING_BYTES = 256  # the most that sealing adds to a draft
_CUT_ENDS = 3000  # the most runs that one cut names. A person has one for each device, restore and copy


def start_new_runs(db: Database) -> None:
    """For a home that takes a new key. Its next records must not vouch for those of the old one."""
    db.write("UPDATE spaces SET last = x''")


class Writing:
    def __init__(
        self,
        context: Context,
        store: Store,
        keys: Keys,
        intake: Intake,
        statements: Statements,
        introducing: Introducing,
    ) -> None:
        self._here, self._introducing = context.device, introducing
        self._identity, self._me, self._db = context.identity, context.me, context.db
        self._store, self._keys, self._intake, self._statements = store, keys, intake, statements

    def draft(self, held: Held, header: Header, body: bytes) -> int:
        """Save a draft, and let it act at home. Returns its number, which it keeps once it is sealed."""
        store, merge = self._store, merge_of(header.kind)
        header.space, header.device = held.space.id, self._identity.public
        header.person = b"" if self._here == self._me else public_key(self._me)
        header.step = 1 if merge is Merge.ROSTER else FIRST_STEP
        data = Record(header=header.SerializeToString(), signature=os.urandom(SIGNATURE_BYTES), body=body)
        draft = Parsed(data.SerializeToString())
        if not admission.within_quotas(store, held, [draft], _SPARE):
            raise UserError(
                "Nothing was saved: there is no room for more there. Delete something that you wrote."
            )
        check_size("record", draft.data, limits.MAX_RECORD - _SEALING_BYTES)
        before = store.roster(held)
        if merge is Merge.ROSTER and held.space.sort is Sort.CIRCLE:
            room = admission.RosterRoom(before, list(store.changes(held).values()))
            if not room.take(read_change(draft)):
                raise Violation(
                    Code.QUOTA,
                    "Nothing was changed: this circle has had as many such changes as it can hold.",
                )
        if merge is Merge.REPLACES:
            for number, state, older in store.in_thread(held, thread_of(draft) or 0, draft.kind):
                if state is State.DRAFT:
                    store.delete(held, number, older)
        number = store.insert(held, [(draft, State.DRAFT)])[0]
        if merge is Merge.ROSTER:
            store.changes(held)[number] = read_change(draft, draft=True)
            self._intake.regroup(held, before, taken := Taken())
            self._intake.finish(held, taken, self._here)
        else:
            self._statements.hand_over_draft(held, number, draft)
            if draft.kind in ORDERS:
                self._intake.finish(held, Taken(new=[draft]), self._here)
        return number

    def delete(self, held: Held, thread: bytes, topic: bytes) -> None:
        """Sign a deletion at once. It has no secret to keep from a removed member, so it needs no sync."""
        header = Header(
            space=held.space.id, kind=Kind.DELETE, step=self._step(held), marks=[thread], topic=topic
        )
        self._show_pass(held)
        self._introducing.introduce(held, current=self.may_write(held), writing=True)
        if self._intake.take(held, [sign_record(self._identity, header, b"")], self._here).full:
            raise UserError("Nothing was deleted: there is no room there even for a deletion.")
        self._introducing.note_deletion(held)

    def stay(self, held: Held) -> None:
        """Drop the draft by which we would leave a circle."""
        store, before = self._store, self._store.roster(held)
        for number, change in list(store.changes(held).items()):
            if change.draft and change.kind == Kind.REMOVE and change.person == self._me:
                store.delete(held, number, store.select("n = ?", number)[0][2])
                del store.changes(held)[number]
                self._intake.regroup(held, before, taken := Taken())
                self._intake.finish(held, taken, self._here)

    def has_drafts(self, held: Held) -> bool:
        return bool(
            self._db.value("SELECT 1 FROM records WHERE space = ? AND state = 0 AND state < 3", held.n)
        )

    def may_write(self, held: Held) -> bool:
        """Whether we are one of the space's writers, or hold a pass that would make us one."""
        if held.space.sort is Sort.PUBLIC:
            return True
        roster = self._store.roster(held)
        if self._me in roster.members or not held.pass_:
            return self._me in roster.members
        return not roster.has_ended(held.pass_)

    def ahead(self, held: Held) -> list[str]:
        """Who has written a roster or key record of a kind that we do not know.

        It may have shut someone out, so we must not write past it. That lasts only while its writer is in, or
        any member could stop a circle for good.
        """
        writers = self._db.column(
            """SELECT DISTINCT person FROM records JOIN writers ON writers.n = writer
               WHERE records.space = ? AND state = 2 AND state < 3 AND kind > ? AND kind < ?""",
            held.n, Kind.KEY, Kind.DELETE,
        )  # fmt: skip
        roster = self._store.roster(held)
        unknown = (
            [each.writer for each in roster.valid if each.kind not in RECORDS]
            if not roster.understood
            else []
        )
        return [each for each in writers if each in roster.members] + [
            each for each in unknown if each in roster.organisers
        ]

    def seal(self, held: Held, current: bool = False) -> list[Change]:
        """Turn drafts into records. Returns the roster changes that could no longer be made.

        `current` says that we have just fetched all that a holder has.
        """
        store, drafts = self._store, self._store.in_state(held, State.DRAFT)
        if drafts and not self._introducing.is_known(held):
            self._show_pass(held)
        leaving = any(draft.kind < Kind.KEY for _, _, draft in drafts)
        if self.may_write(held) or leaving:
            self._introducing.introduce(held, current, writing=bool(drafts))
        if not drafts or self.ahead(held) or not self._introducing.is_known(held):
            return []
        with self._db.transaction():
            before, taken = store.roster(held), Taken()
            changes = [store.changes(held).pop(n) for n, _, draft in drafts if draft.kind < Kind.KEY]
            for number, _, draft in drafts:
                if draft.kind < Kind.KEY:
                    store.delete(held, number, draft)
            held.roster = None
            # Removals come first, so that what we wrote is not sealed to the removed, and our own going last.
            going = [each for each in changes if each.kind == Kind.CLOSE or each.person == self._me]
            lapsed = [
                each for each in changes if each not in going and not self._seal_change(held, each, taken)
            ]
            if self.may_write(held):
                self._seal_all(held, [(n, draft) for n, _, draft in drafts if draft.kind >= Kind.KEY], taken)
            lapsed += [each for each in going if not self._seal_change(held, each, taken)]
            if changes:
                self._intake.regroup(held, before, taken)
            self._intake.finish(held, taken, self._here)
        return lapsed

    def _seal_all(self, held: Held, drafts: Sequence[tuple[int, Parsed]], taken: Taken) -> None:
        if not drafts:
            return
        self._show_pass(held)
        step, sort = self._step(held), held.space.sort
        guest = sort is Sort.FRIENDS and held.space.owner != self._me
        key = self._keys.own_id if sort is Sort.OWN else b""
        if sort in (Sort.FRIENDS, Sort.CIRCLE) and not guest and not (key := self._keys.current(held) or b""):
            key, step = self._new_key(held, step, taken), min(step + 1, LAST_STEP)
        cipher = self._keys.cipher(held, key) if key else None
        for number, draft in drafts:
            header = draft.header
            if guest:
                # Only the owner makes keys here. We use the post's, which just its readers hold.
                key = self._keys.of_thread(held, header.marks[0]) or b""
                if (cipher := self._keys.cipher(held, key)) is None:
                    continue
            header.key, header.step, step = key, step, min(step + 1, LAST_STEP)
            if header.topic or not is_chained(draft.kind):
                header.version = self._next_version(held, number, draft)
            record = self._sign(
                held, header, self._keys.encrypt(cipher, draft.body) if cipher else draft.body
            )
            if not is_chained(record.kind):
                self._intake.replace_older(held, record, taken)
            self._store.rewrite(held, number, draft, record, State.READ)
            self._note(held, number, record, taken)
            if header.topic and is_chained(record.kind):
                self._statements.hand_over(held, [(number, record, draft.body)], local=True)

    def _new_key(self, held: Held, step: int, taken: Taken) -> bytes:
        header, body = self._keys.next(held)
        header.space, header.step = held.space.id, step
        record = self._sign(held, header, body)
        number = self._store.insert(held, [(record, State.READ)])[0]
        self._note(held, number, record, taken)
        self._keys.introduce(held, number, record)
        return header.key

    def _seal_change(self, held: Held, draft: Change, taken: Taken) -> bool:
        """Says whether the change still stands, or has been made already."""
        store, roster = self._store, self._store.roster(held)
        body, step = roster.following(roster.heads, draft)
        if held.space.sort is Sort.FRIENDS:
            if roster.revoked.get(body.tag, -1) >= body.epoch:
                return True
            body.ClearField("person")  # other friends are not told who has gone
        elif draft.kind == Kind.REMOVE and draft.person not in roster.members and draft.person == self._me:
            return True
        else:
            # A backup may hold a draft that was sealed long ago, and sealing it again would undo what
            # followed. So the record carries a tag from its draft, by which we find it.
            body.tag = draft.id[:8]
            if any(
                (each.writer, each.body.tag) == (self._me, body.tag) for each in store.changes(held).values()
            ):
                return True
        if draft.kind in (Kind.REMOVE, Kind.DEMOTE, Kind.CLOSE):
            people = list(roster.members) if draft.kind == Kind.CLOSE else [draft.person]
            for person in people:
                body.cut.extend(self._ends(held, person)[: _CUT_ENDS // len(people)])
        header = Header(space=held.space.id, kind=draft.kind, step=step)
        record = Parsed(sign_record(self._identity, header, body.SerializeToString()))
        changes = store.changes(held)
        after = resolve(held.space, [*changes.values(), change := read_change(record)])
        if change not in after.valid or not admission.RosterRoom(roster, list(changes.values())).take(change):
            return False
        if change not in changes.values():  # a copy of this home may have written the very same bytes
            number = store.insert(held, [(record, State.READ)])[0]
            changes[number], held.roster = change, after
            self._note(held, number, record, taken)
        return True

    def _ends(self, held: Held, person: str) -> list[bytes]:
        """The last of each run of a person's chained records that we hold.

        Hidden records of a revoked device are skipped. A newcomer never gets those, and so could not follow
        the run back from one.
        """
        rows, signers = self._store.by_writer(held, person), self._store.signers(held, person)
        return ends(
            [record for _, state, record in rows if state is not State.HIDDEN or signers.accepts(record)]
        )

    def _sign(self, held: Held, header: Header, body: bytes) -> Parsed:
        chained = is_chained(header.kind)
        header.previous = held.last if chained else b""
        record = Parsed(sign_record(self._identity, header, body))
        if chained:
            self._store.update(held, last=record.id)
        return record

    def _note(self, held: Held, number: int, record: Parsed, taken: Taken) -> None:
        self._db.write("INSERT INTO unsent VALUES (?, ?)", number, held.n)
        taken.new.append(record)
        taken.moved.append(record.position)

    def _next_version(self, held: Held, number: int, draft: Parsed) -> int:
        """A version above all that we hold, so that no clock decides which of two statements stands."""
        in_thread = self._store.in_thread(held, thread_of(draft) or 0, draft.kind)
        rivals = [(n, each) for n, state, each in in_thread if state and each.writer == self._me]
        # A draft from a backup may have been sealed long ago, and must not outrank what followed it then.
        fetched = [each for n, each in rivals if n > number]
        for record, body in zip(fetched, self._statements.open(held, fetched), strict=True):
            if is_chained(record.kind) and body == draft.body:
                return record.header.version
        return min(1 + max((each.header.version for _, each in rivals), default=0), limits.MAX_VERSION)

    def _step(self, held: Held) -> int:
        """The step for our next record, which is the one after the space's last.

        Absurdly high steps are ignored. Or a member could write at the last step of all, where every later
        record would then pile up, and make syncing slow.
        """
        reasonable = min(FIRST_STEP + 4 * held.count + 65536, LAST_STEP)
        last = View(self._store, held).last_step(FIRST_POSITION, min(reasonable << 32, END))
        return FIRST_STEP if last is None else last + 1

    def _show_pass(self, held: Held) -> None:
        """Put our pass into a friend's space. Their other friends can see it, so it waits until we write."""
        if held.pass_ and self._me not in self._store.roster(held).members and self.may_write(held):
            self._intake.take(held, [held.pass_], self._here)


def pass_body(context: Context, friend: str, epoch: int) -> bytes:
    return RosterChange(
        person=public_key(friend), tag=pass_tag(context, friend), epoch=epoch
    ).SerializeToString()


def make_pass(context: Context, space: bytes, friend: str, epoch: int) -> bytes:
    """The ADD that lets a friend read our friends space, and write there."""
    return sign_record(
        context.identity, Header(space=space, kind=Kind.ADD, step=1), pass_body(context, friend, epoch)
    )


def pass_tag(context: Context, friend: str) -> bytes:
    return context.identity.derive(f"pass/{friend}")[:16]
