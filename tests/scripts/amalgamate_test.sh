#!/usr/bin/env bash
# amalgamate_test.sh LUA CC ROOT SCRATCH: two files that use the same private names for different things still mean
# what they did, once they are joined.
set -euo pipefail
lua=$1 cc=$2 root=$3
rm -rf "$4"
mkdir -p "$4"/{include/corort,src/base/platform,src/builtin}
cd "$4"

echo 'int corort_first(void), corort_second(void), corort_third(void);' >include/corort/corort.h
printf 'ab' >src/builtin/text.lua
cat >src/base/shared.h <<'END'
#ifndef SHARED_H
#define SHARED_H
#include <corort/corort.h>
#include <stddef.h>
#include <string.h>
struct hidden;
struct table { int (*sleep)(void), count; };
int read_hidden(const struct hidden *hidden);
#define DEFINE_CALLER(name) static int call_##name(void) { return get_##name() + (int)strlen(#name); }
#define SIZE_OF(table, member) (sizeof(struct table) + sizeof(((struct table *)0)->member))
#endif
END
for file in first:1 second:100; do
  name=${file%:*} unit=${file#*:}
  cat >"src/base/$name.c" <<END
#include "base/shared.h"
#define UNIT $unit
enum { ONE = UNIT, TWO = 2 * ONE };
typedef int number;
struct local { number sleep[TWO], count; };
static const number count = ONE, *other = &count;
static int sleep(void) { return *other; }
static int (*const pointer)(void) = sleep;
static int get_$name(void) { return 0; }
static int get_sleep(void) { return pointer(); }
DEFINE_CALLER(sleep)
_Static_assert(SIZE_OF(local, count) == (TWO + 2) * sizeof(int), "");
int corort_$name(void) {
    struct table table = {.sleep = sleep, .count = count};
    return table.sleep() + table.count + call_sleep() + get_$name() + (int)(offsetof(struct local, count) / sizeof(int));
}
END
done
cat >src/base/platform/posix.c <<'END'
#define _DEFAULT_SOURCE
#include "base/shared.h"
#include <unistd.h>
extern char **environ;
struct hidden { int value; };
int read_hidden(const struct hidden *hidden) { return hidden->value + usleep(0) + !environ; }
static const unsigned char text[] = {
#include "embedded_text.inc"
};
int corort_third(void) { return read_hidden(&(struct hidden){text[1] + text[sizeof text - 4]}); }
END
# An embedded file is in gzip's format, whose second byte is 0x8b and which ends with the size.
cat >game.c <<'END'
#include "joined/corort/corort.h"
int read_hidden; /* the game's own */
int main(void) { return !(corort_first() == 5 + 5 && corort_second() == 500 + 5 && corort_third() == 0x8b + 2); }
END

"$lua" "$root/scripts/packaging/amalgamate.lua" joined .
"$cc" -std=c11 -Wall -Wextra -pedantic -Werror game.c joined/corort.c -o game
./game
