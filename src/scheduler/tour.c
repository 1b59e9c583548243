#include "scheduler/tour.h"

#include "base/compiler.h"

#include <stddef.h>

enum { BEFORE, AFTER };

static uint32_t all_work(const struct tour_mark *mark) {
    return mark ? mark->all_work : 0;
}

static bool any_awaited(const struct tour_mark *mark) {
    return mark && mark->any_awaited;
}

static void sum_up(struct tour_mark *mark) {
    mark->all_work = mark->work + all_work(mark->down[BEFORE]) + all_work(mark->down[AFTER]);
    mark->any_awaited = mark->awaited || any_awaited(mark->down[BEFORE]) || any_awaited(mark->down[AFTER]);
}

static void attach(struct tour_mark *mark, int side, struct tour_mark *below) {
    mark->down[side] = below;
    if (below) below->up = mark;
    sum_up(mark);
}

static int side_of(const struct tour_mark *mark) {
    return mark->up->down[AFTER] == mark;
}

/* Moves a mark above its parent in the splay tree. The order of the marks stays the same. */
static void rotate(struct tour_mark *mark) {
    struct tour_mark *up = mark->up;
    int side = side_of(mark);
    if (up->up) up->up->down[side_of(up)] = mark;
    mark->up = up->up;
    attach(up, side, mark->down[!side]);
    attach(mark, !side, up);
}

/* Makes a mark the root of the splay tree, and returns it. */
static struct tour_mark *splay(struct tour_mark *mark) {
    while (mark->up) {
        if (mark->up->up) rotate(side_of(mark) == side_of(mark->up) ? mark->up : mark);
        rotate(mark);
    }
    return mark;
}

void tour_insert(struct tour_range *range, struct tour_range *outer) {
    *range = (struct tour_range){0};
    if (outer) attach(&range->leave, AFTER, splay(&outer->enter)->down[AFTER]);
    attach(&range->enter, AFTER, &range->leave);
    if (outer) attach(&outer->enter, AFTER, &range->enter);
}

static void remove_mark(struct tour_mark *mark) {
    struct tour_mark *last = splay(mark)->down[BEFORE], *after = mark->down[AFTER];
    if (after) after->up = NULL;
    if (!last) return;
    last->up = NULL;
    while (last->down[AFTER]) last = last->down[AFTER];
    attach(splay(last), AFTER, after);
}

NOINLINE void tour_remove(struct tour_range *range) {
    remove_mark(&range->enter);
    remove_mark(&range->leave);
}

void tour_add_work(struct tour_range *range, int change) {
    splay(&range->enter)->work += (uint32_t)change;
    sum_up(&range->enter);
}

uint32_t tour_count(struct tour_range *range) {
    uint32_t up_to_its_end = all_work(splay(&range->leave)->down[BEFORE]);
    return up_to_its_end - all_work(splay(&range->enter)->down[BEFORE]);
}

static void set_awaited(struct tour_range *range, bool awaited) {
    splay(&range->enter)->awaited = awaited;
    sum_up(&range->enter);
}

void tour_await(struct tour_range *range) {
    set_awaited(range, true);
}

/* Searches backwards from the start of `range` for the nearest mark that has work or is awaited. An awaited
 * range had work until now. So if such a range starts before `range`, with no work in between, it must
 * enclose `range`. */
struct tour_range *tour_take_emptied(struct tour_range *range) {
    struct tour_mark *mark = splay(&range->enter);
    if (!mark->any_awaited) return NULL;
    while (!mark->work && !mark->awaited) {
        mark = mark->down[BEFORE];
        if (!all_work(mark) && !any_awaited(mark)) return NULL;
        while (all_work(mark->down[AFTER]) || any_awaited(mark->down[AFTER])) mark = mark->down[AFTER];
    }
    if (splay(mark)->work) return NULL;
    struct tour_range *found = CONTAINER_OF(mark, struct tour_range, enter);
    if (tour_count(found)) return NULL;
    set_awaited(found, false);
    return found;
}
