"""Start-up runs in a task of its own, whose context no request inherits."""

from ..threads import note_application

note_application()
