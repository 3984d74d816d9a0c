"""Arithmetic under fifteen levels of __call__, each of which recurses in the interpreter's C code."""
import time


class Level:
    def __call__(self, depth: int) -> int:
        if depth:
            return self(depth - 1) + 1
        return sum(len(str(number * number)) for number in range(10000))


end = time.process_time() + 0.7
while time.process_time() < end:
    Level()(15)
