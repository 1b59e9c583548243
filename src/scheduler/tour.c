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

static void rotate(struct tour_mark *mark) {
    struct tour_mark *up = mark->up;
    int side = side_of(mark);
    if (up->up) up->up->down[side_of(up)] = mark;
    mark->up = up->up;
    attach(up, side, mark->down[!side]);
    attach(mark, !side, up);
}

static struct tour_mark *splay(struct tour_mark *mark) {
    while (mark->up) {
        if (mark->up->up) rotate(side_of(mark) == side_of(mark->up) ? mark->up : mark);
        rotate(mark);
    }
    return mark;
}

void tour_insert(struct stretch *stretch, struct stretch *outer) {
    *stretch = (struct stretch){0};
    if (outer) attach(&stretch->leave, AFTER, splay(&outer->enter)->down[AFTER]);
    attach(&stretch->enter, AFTER, &stretch->leave);
    if (outer) attach(&outer->enter, AFTER, &stretch->enter);
}

static void remove_mark(struct tour_mark *mark) {
    struct tour_mark *last = splay(mark)->down[BEFORE], *after = mark->down[AFTER];
    if (after) after->up = NULL;
    if (!last) return;
    last->up = NULL;
    while (last->down[AFTER]) last = last->down[AFTER];
    attach(splay(last), AFTER, after);
}

void tour_remove(struct stretch *stretch) {
    remove_mark(&stretch->enter);
    remove_mark(&stretch->leave);
}

void tour_add_work(struct stretch *stretch, int change) {
    splay(&stretch->enter)->work += (uint32_t)change;
    sum_up(&stretch->enter);
}

uint32_t tour_count(struct stretch *stretch) {
    uint32_t up_to_its_end = all_work(splay(&stretch->leave)->down[BEFORE]);
    return up_to_its_end - all_work(splay(&stretch->enter)->down[BEFORE]);
}

static void set_awaited(struct stretch *stretch, bool awaited) {
    splay(&stretch->enter)->awaited = awaited;
    sum_up(&stretch->enter);
}

void tour_await(struct stretch *stretch) {
    set_awaited(stretch, true);
}

/* An awaited stretch had work, so one that is entered before `stretch`, with no work since, lies round it. */
struct stretch *tour_take_emptied(struct stretch *stretch) {
    struct tour_mark *mark = splay(&stretch->enter);
    if (!mark->any_awaited) return NULL;
    while (!mark->work && !mark->awaited) {
        mark = mark->down[BEFORE];
        if (!all_work(mark) && !any_awaited(mark)) return NULL;
        while (all_work(mark->down[AFTER]) || any_awaited(mark->down[AFTER])) mark = mark->down[AFTER];
    }
    if (splay(mark)->work) return NULL;
    struct stretch *found = CONTAINER_OF(mark, struct stretch, enter);
    if (tour_count(found)) return NULL;
    set_awaited(found, false);
    return found;
}
