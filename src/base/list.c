#include "base/list.h"

/* Moves the links at the front of `from` that are already in order to the empty list `run`. */
static void take_run(struct list *run, struct list *from, list_order comes_before) {
    while (!list_empty(from) && (list_empty(run) || !comes_before(from->next, run->prev)))
        list_append(run, list_pop(from));
}

/* Each round merges neighbouring runs in pairs, until one is left. */
void list_sort(struct list *list, list_order comes_before) {
    struct list rest, first, second;
    list_init(&rest);
    list_init(&first);
    list_init(&second);
    for (int pairs = 2; pairs > 1;) {
        list_take(&rest, list);
        for (pairs = 0; !list_empty(&rest); pairs++) {
            take_run(&first, &rest, comes_before);
            take_run(&second, &rest, comes_before);
            while (!list_empty(&first) && !list_empty(&second))
                list_append(list, list_pop(comes_before(second.next, first.next) ? &second : &first));
            list_take(list, &first);
            list_take(list, &second);
        }
    }
}
