-- On a server, a reply in another person's public space takes its writer's room.
CREATE INDEX writers_by_person ON writers (person);
