"""Ctrl-C as a request to stop, which long work answers where it has something whole to keep."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread, current_thread, main_thread


@contextmanager
def stoppable(*signals: signal.Signals) -> Iterator[Event]:
    """The first of these signals sets the event. A second one acts as usual.

    If none is named it is Ctrl-C, unless the program ignores that or has its own handler for it.
    """
    if current_thread() is main_thread() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signals = signals or (signal.SIGINT,)
    stop, earlier = Event(), {number: signal.getsignal(number) for number in signals}

    def restore() -> None:
        for number, handler in earlier.items():
            signal.signal(number, handler)

    def ask(*_: object) -> None:
        restore()
        Thread(target=stop.set).start()  # This thread may have been interrupted with the event's lock held.

    for number in earlier:
        signal.signal(number, ask)
    try:
        yield stop
    finally:
        restore()
