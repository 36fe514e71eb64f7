"""Run the calls that arrive pickled on standard input, and reply with each one's result and time."""

import os
import pickle
import sys
import time
from pkgutil import resolve_name


def main() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a peer prints must not enter the replies
    while sys.stdin.buffer.peek(1):
        function_name, args, clock_name, repeat_count, cores = pickle.load(sys.stdin.buffer)
        function, clock = resolve_name(f"{__package__}.{function_name}"), getattr(time, clock_name)
        if cores:
            os.sched_setaffinity(0, cores)
        start = clock()
        for _ in range(repeat_count):
            result = function(*args)
        pickle.dump((result, (clock() - start) / repeat_count), replies)
        replies.flush()


if __name__ == "__main__":
    main()
