#!/bin/sh
# Usage: secure-story.sh [PATH/TO/amphibox]
#
# An owner encrypts data at home. A machine whose Linux is hostile proves which program it runs, the
# owner releases the key, and the results come back encrypted. Debian's python3 and sqlite3 do the
# work. Fails if any step turns out otherwise than it says.
set -eu

[ $# -eq 0 ] || PATH=$(dirname "$(realpath -- "$1")"):$PATH
top=$(mktemp -d)
trap 'operator amphibox down 2> /dev/null; rm -rf "$top"' EXIT
trap 'exit 130' INT TERM HUP
mkdir "$top/owner" "$top/operator"
cd "$top"

say() {
    printf '\n# %s\n' "$1"
}

# The two share nothing but the files that this script copies between their folders.
as() (
    cd "$top/$1"
    export AMPHIBOX_HOME="$top/$1-state"
    printf '%s$ ' "$1" >&2
    shift
    echo "$*" >&2
    "$@"
)

owner() {
    as owner "$@"
}

operator() {
    as operator "$@"
}

# refused REASON COMMAND...
refused() {
    reason=$1
    shift
    status=0
    "$@" 2> "$top/complaint" || status=$?
    cat "$top/complaint" >&2
    [ "$status" -ne 0 ] && grep -q "$reason" "$top/complaint"
}

fetch_vault() {
    rm -r owner/vault
    cp -r operator/vault owner
}

# The operator describes the job, as the options of a run. The owner, who would read the manifest,
# gets its measurement from that and from the owner's own copy of the program.
agree_on() {
    program=$1
    shift
    operator amphibox measure --manifest job "$@" > /dev/null
    cp operator/job owner
    measurement=$(owner amphibox measure --from-manifest job "$program")
}

# with_evidence COMMAND...: the machine answers a fresh nonce, and the owner's command judges that.
with_evidence() {
    nonce=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
    operator amphibox attest --nonce "$nonce" --output evidence --from-manifest job "$program"
    cp operator/evidence owner
    owner "$@" --evidence evidence --nonce "$nonce" --measurement "$measurement" \
        --platform-key machine.pem
}

say "The owner encrypts the data at home, and sends the result to the operator."
mkdir owner/data
printf '%s\n' Ada,north,70 Grace,north,60 Edsger,south,55 > owner/data/salaries.csv
cat > owner/load.py << 'END'
import csv
import sqlite3

with open("vault/salaries.csv") as rows, sqlite3.connect("vault/staff.db") as database:
    database.execute("pragma journal_mode = wal")
    database.execute("create table staff (name, region, salary integer)")
    database.executemany("insert into staff values (?, ?, ?)", csv.reader(rows))
END
owner amphibox secure pack data vault
cp -rp owner/vault owner/load.py operator

say "The machine boots, measured by its TPM. The owner learns that TPM's key, once and in person."
operator amphibox up --machine amd --secure vault --trust /usr/lib/python3.11
operator amphibox platform-key --output machine.pem
cp operator/machine.pem owner

say "They agree on a job for python3. Without a release it gets no key."
agree_on /usr/bin/python3 --secure vault --trust /usr/lib/python3.11 --trust load.py \
    -- /usr/bin/python3 -I load.py
refused "has no release" operator amphibox run --from-manifest job /usr/bin/python3

say "The machine proves what it would run, and the owner releases the key to exactly that."
with_evidence amphibox secure release vault
cp owner/vault/release operator/vault
operator amphibox run --from-manifest job /usr/bin/python3
cp -r operator/vault operator/after-python
cp operator/job operator/python-job

say "Linux finds no name and no content, and a program of its own choice gets no key."
operator amphibox os -- ls vault
operator amphibox os -- sh -c '! grep -r -e Ada -e salaries vault'
refused "another measurement" operator amphibox run --secure vault --open-streams \
    -- /usr/bin/sqlite3 vault/staff.db .dump

say "The owner passes the folder on to sqlite3. Its first start retires the job of python3."
agree_on /usr/bin/sqlite3 --secure vault -- /usr/bin/sqlite3 vault/staff.db \
    ".output vault/report" "select region, count(*), sum(salary) from staff group by region"
fetch_vault
with_evidence amphibox secure release vault
cp owner/vault/release operator/vault
operator amphibox run --from-manifest job /usr/bin/sqlite3
cp -r operator/vault operator/latest

say "Linux puts the old release back, and then an older copy of the data. Neither job starts."
cp operator/after-python/release operator/vault
refused "retired" operator amphibox run --from-manifest python-job /usr/bin/python3
cp operator/after-python/blocks operator/vault
cp operator/latest/release operator/vault
refused "older copy" operator amphibox run --from-manifest job /usr/bin/sqlite3

say "Nor does the owner take it for the results: fresh evidence names the latest state."
fetch_vault
refused "stale" with_evidence amphibox secure unpack vault results

say "The real results come back, encrypted."
cp operator/latest/* operator/vault
fetch_vault
with_evidence amphibox secure unpack vault results
owner cat results/report
