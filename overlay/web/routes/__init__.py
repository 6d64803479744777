"""The API, one module for each feature. Each has a `router`, and may have `prepare(app)`."""

from types import ModuleType

from overlay.web.routes import events, notifications, people, pictures, posts, status, timeline

FEATURES: tuple[ModuleType, ...] = (status, people, posts, pictures, timeline, notifications, events)
