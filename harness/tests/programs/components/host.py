"""A host in Python. Its argument is the folder of the tests' libraries."""

import sys
import zlib

from amphibox.component import Component, ComponentError, Out, Status, signed


def failure(use, *arguments):
    try:
        use(*arguments)
    except (ComponentError, ZeroDivisionError, TypeError, OverflowError) as error:
        return getattr(error, "status", type(error))
    return None


with Component("libz.so.1", shims=[f"{sys.argv[1]}/subject.so"], time_limit=60) as library:
    text = b"to and fro " * 100
    packed, size = bytearray(200), bytearray((200).to_bytes(8, "little"))
    assert signed(library.call("compress2", Out(packed), size, text, len(text), 6)) == 0
    assert packed[: int.from_bytes(size, "little")] == zlib.compress(text, 6)
    assert signed(library.call("uncompress", Out(packed), size, b"junk", 4)) == -3
    assert library.call("strlen", "héllo") == 6

    place = library.allocate(8)
    library.write(place, b"1234")
    assert library.call(library.symbol("atoi"), place) == 1234
    assert library.read(place, 5) == b"1234\0"
    library.free(place)

    quotient = library.callback(lambda first, second: second * 30 // first, 2)
    assert library.call("relay", quotient, 4) == 16
    assert failure(library.call, "relay", quotient, 0) is ZeroDivisionError
    assert failure(library.call, "count", 1.5) is TypeError
    assert failure(library.call, "count", 1 << 64) is OverflowError
    assert failure(library.call, "absent") is Status.NO_SYMBOL
    assert failure(library.call, "abort") is Status.ABORTED
    library.reset()
    assert library.call("count") == 1
    assert failure(library.read, 8, 1) is Status.BAD_ADDRESS
assert failure(library.call, "count") is Status.INVALID
print("done")
