/* Intrusive, circular, doubly linked lists. The same struct serves as the head of a list and as the link in a
 * member. A link that is in no list points at itself, so removing it twice is harmless. */
#ifndef CORORT_BASE_LIST_H
#define CORORT_BASE_LIST_H

#include <stdbool.h>

struct list {
    struct list *next, *prev;
};

static inline void list_init(struct list *list) {
    list->next = list->prev = list;
}

static inline bool list_empty(const struct list *list) {
    return list->next == list;
}

static inline void list_prepend(struct list *list, struct list *link) {
    link->prev = list;
    link->next = list->next;
    list->next->prev = link;
    list->next = link;
}

static inline void list_append(struct list *list, struct list *link) {
    list_prepend(list->prev, link);
}

static inline void list_remove(struct list *link) {
    link->prev->next = link->next;
    link->next->prev = link->prev;
    list_init(link);
}

/* Removes the first link and returns it. The list must not be empty. */
static inline struct list *list_pop(struct list *list) {
    struct list *first = list->next;
    list->next = first->next;
    first->next->prev = list;
    list_init(first);
    return first;
}

/* Moves all of `from` to the end of `to`. */
static inline void list_take(struct list *to, struct list *from) {
    if (list_empty(from)) return;
    from->next->prev = to->prev;
    from->prev->next = to;
    to->prev->next = from->next;
    to->prev = from->prev;
    list_init(from);
}

typedef bool (*list_order)(struct list *a, struct list *b);

/* This is a stable sort that needs no memory. It takes linear time if few links are out of place. */
void list_sort(struct list *list, list_order comes_before);

#endif
