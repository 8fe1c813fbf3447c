"""Many of busybox's single-process applets give their native output, status and files."""

import os
import shlex
from pathlib import Path

import pytest
from runtime_support import snapshot

from support import BUSYBOX, native, outcome

TEXT = b"".join(b"line %d\tof the file, caf\xc3\xa9\n" % (n * 7 % 50) for n in range(60))
LONG_AGO = 1_000_000_000

QUICK = """
ls -lnR tree
find . -type f -size +1 -o -type l
cp -a tree copy
mv tree/inner text moved
rm -r tree
mkdir -p a/b/../c/
sed -i s/line/row/ text
gzip text tree/inner/file
dd if=text of=part bs=7 skip=3 seek=2 count=9 status=none
realpath tree/link/file
sh -c 'cd tree/link; while read a b; do echo "$b" >> copy; done < ../../text; exit 3'
"""

THOROUGH = r"""
arch
awk 'BEGIN { while ((getline l < "text") > 0) print length(l) > "lengths" }'
base64 text
basename /a/b.c .c
bc -q sums
bzip2 -c text
cal 2 2024
cat text absent tree
chmod -R go-r tree
chown -h 0:0 absent
cmp text tree/inner/file
cpio -t
crc32 text
cut -f2 text
date -u -d @86400
dc -e '2 100 ^ p'
diff -u text tree/inner/file
dirname a/b
dos2unix text
du -a -b tree/inner/file
echo -e 'a\tb'
egrep -c '[0-9]{2}' text
expand text
expr 6 \* 7
factor 1234567890
fallocate -l 5000 text
false
fold -w 9 text
getopt ab: -a -b c
grep -rn other tree
head -n 3 text
hexdump -C text
ipcalc -n 10.1.2.3/8
link text second
ln -s text pointer
lzop -c
md5sum text
nl text
od -x text
paste text text
printf '%5.2f %s\n' 3.14159 pi
readlink -f tree/link
rev text
rmdir moved tree
seq 1 0.5 4
sha1sum text
sha3sum text
sha512sum text
shred -n 0 -z text
sleep 0.01
sort -u -o sorted text
stat -c '%n %s %a %F %Y' text tree/inner/file
strings text
sync text
tac text
tail -c 100 text
tar -cf /dev/null -v tree/inner
tee one two
test -d tree -a -L tree/link -a -w text -a ! -x text
touch -r text new
tr a-z A-Z
true
truncate -s 10 text
tty
uniq -c text
unix2dos text
unlink text
usleep 100
uuencode text name
wc text
which ./absent
xargs echo
xxd text
"""


def populate(root: Path) -> None:
    root.chmod(0o755)
    (root / "tree/inner").mkdir(parents=True)
    (root / "moved").mkdir()
    (root / "text").write_bytes(TEXT)
    (root / "sums").write_text("2^200 / 3\n")
    (root / "tree/inner/file").write_bytes(TEXT[:200] + b"other\n")
    (root / "tree/link").symlink_to("inner")
    for path in snapshot(root):
        os.utime(root / path, (LONG_AGO, LONG_AGO), follow_symlinks=False)


@pytest.mark.parametrize(
    "command",
    QUICK.strip().splitlines()
    + [pytest.param(line, marks=pytest.mark.slow) for line in THOROUGH.strip().splitlines()],
)
def test_same_as_native(machine, scratch, command):
    folder = scratch / "work"
    words = shlex.split(command)
    folder.mkdir()
    populate(folder)
    expected = native(BUSYBOX, *words, input=TEXT, cwd=folder, env={"TZ": "UTC", "LANG": "C.UTF-8"})
    assert b"applet not found" not in expected.stderr
    expected_files = snapshot(folder)
    folder.rename(scratch / "native")
    folder.mkdir()
    populate(folder)
    result = machine.run("--rw", scratch, "--", BUSYBOX, *words, input=TEXT, cwd=folder)
    assert outcome(result) == outcome(expected)
    assert snapshot(folder) == expected_files
