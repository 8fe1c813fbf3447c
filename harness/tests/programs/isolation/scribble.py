"""Scribbles with curses. After each round it tells standard error what curses believes to be on the
screen, and waits for the up arrow."""

import curses
import random
import sys

ROUNDS = 4
STEPS = 60


def scribble(window: curses.window) -> None:
    chosen = random.Random(5)
    rows, columns = window.getmaxyx()
    window.idlok(True)
    window.scrollok(True)
    steps = [
        *[lambda: window.addstr(" ".join(map(str, chosen.sample(range(999), 25))))] * 4,
        lambda: window.addstr("marked", curses.A_REVERSE),
        lambda: window.insstr("inserted"),
        lambda: window.scroll(chosen.randint(-3, 3)),
        *(window.insertln, window.deleteln, window.delch, window.clrtoeol),
    ]
    for _ in range(ROUNDS):
        for _ in range(STEPS):
            window.move(chosen.randrange(rows), chosen.randrange(columns))
            chosen.choice(steps)()
            window.refresh()
        # Not every terminal can write its last cell.
        window.move(rows - 1, columns - 1)
        window.clrtoeol()
        window.refresh()
        for row in range(rows):
            print(window.instr(row, 0).decode(), file=sys.stderr)
        if (key := window.getch()) != curses.KEY_UP:
            sys.exit(f"got the key {key}")


curses.wrapper(scribble)
