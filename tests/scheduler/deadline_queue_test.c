#include "fixture.h"

#include "scheduler/deadline_queue.h"

enum { OWNERS = 3000, OPERATIONS = 60000 };

static uint64_t tickets[OWNERS]; /* 0: not in the queue */
static flicks deadlines[OWNERS];

static int earliest_by_search(void) {
    int best = -1;
    for (int i = 0; i < OWNERS; i++)
        if (tickets[i] && (best < 0 || deadlines[i] < deadlines[best] ||
                           (deadlines[i] == deadlines[best] && tickets[i] < tickets[best])))
            best = i;
    return best;
}

/* Returns whether the queue agrees with a plain search. */
static bool pop_all_due(struct deadline_queue *queue, flicks now) {
    for (struct deadline deadline;; *deadline.owner = 0) {
        int best = earliest_by_search();
        if (best >= 0 && deadline_queue_earliest(queue) > deadlines[best]) return false;
        bool due = best >= 0 && deadlines[best] <= now;
        if (deadline_queue_pop(queue, now, &deadline) != due) return false;
        if (!due) return true;
        if (deadline.owner != &tickets[best]) return false;
    }
}

/* Deadlines lie up to 2^bits grains ahead; a coarse grain makes many ties. */
static void compare_with_search(uint64_t seed, unsigned bits, flicks grain) {
    struct deadline_queue queue = {0};
    flicks now = 0;
    for (uint64_t ticket = 1; ticket <= OPERATIONS; ticket++) {
        uint32_t owner = next_random(&seed) % OWNERS;
        if (tickets[owner]) deadline_queue_cancelled(&queue);
        tickets[owner] = 0;
        if (next_random(&seed) % 8) {
            deadlines[owner] = now + grain * (next_random(&seed) % (2U << next_random(&seed) % bits));
            tickets[owner] = ticket;
            if (!deadline_queue_push(&queue, &heap,
                                     (struct deadline){deadlines[owner], ticket, &tickets[owner]}))
                cr_assert_fail("no memory");
        }
        if (ticket % 500 == 0 && ticket % 10000 > 7000)
            cr_assert(pop_all_due(&queue, now += grain << bits / 2));
    }
    cr_assert_not_null(queue.wheel);
    cr_assert(pop_all_due(&queue, FLICKS_NEVER - 1));
    cr_assert_eq(queue.live, 0);
    deadline_queue_close(&queue, &heap);
}

CORE_TEST(deadline_queue, agrees_with_a_search_over_seconds) {
    compare_with_search(1, 30, 1);
}

CORE_TEST(deadline_queue, agrees_with_a_search_over_years) {
    compare_with_search(2, 30, (flicks)1 << 25);
}

CORE_TEST(deadline_queue, agrees_with_a_search_among_ties) {
    compare_with_search(3, 4, FLICKS_PER_COUNT);
}

CORE_TEST(deadline_queue, cancelled_timers_do_not_pile_up) {
    struct deadline_queue queue = {0};
    for (uint64_t ticket = 1; ticket <= 1000000; ticket++) {
        uint64_t *owner = &tickets[ticket % 10];
        if (*owner) deadline_queue_cancelled(&queue);
        *owner = ticket;
        deadline_queue_push(&queue, &heap, (struct deadline){(flicks)ticket, ticket, owner});
    }
    cr_assert_eq(queue.live, 10);
    cr_assert_leq(queue.capacity, 32);
    deadline_queue_close(&queue, &heap);
}
