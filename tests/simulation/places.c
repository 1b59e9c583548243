/* Every node is in the one place where it says it is, and every sleeper has an alarm that will wake it. */
#include "invariants.h"

#include "scheduler/wait.h"

#include <stdlib.h>

enum { MOST_TIMELINES = 16 };

struct census {
    uint32_t *sightings; /* by node index */
    struct {
        const struct timeline *timeline;
        uint32_t alarms[MEASURE_COUNT];
    } timelines[MOST_TIMELINES];
    size_t timeline_count;
};

static void sight(struct census *census, const struct node *node, enum location place) {
    REQUIRE(node->clock && node->location == place);
    census->sightings[node->index]++;
}

static const struct node *node_of_deadline(const struct deadline *deadline) {
    return CONTAINER_OF(deadline->owner, struct node, ticket);
}

static bool is_live(const struct deadline *deadline) {
    return *deadline->owner == deadline->ticket;
}

static void check_order(const struct deadline_queue *queue) {
    REQUIRE(queue->total <= queue->capacity);
    REQUIRE(queue->wheel ? queue->soon_count <= queue->total : queue->soon_count == queue->total);
    for (uint32_t i = 1; i < queue->soon_count; i++)
        REQUIRE(queue->soon[(i - 1) / 2].at <= queue->soon[i].at);
}

static void visit_queue(struct census *census, const struct timeline *timeline, const struct run_queue *queue,
                        enum segment segment, bool of_tweens) {
    REQUIRE(queue->head <= queue->tail && queue->tail <= queue->capacity);
    for (uint32_t i = queue->head; i < queue->tail; i++) {
        REQUIRE(i == queue->head || queue->slots[i - 1].ticket < queue->slots[i].ticket);
        if (!is_still_queued(queue->slots[i])) continue;
        const struct node *node = queue->slots[i].node;
        sight(census, node, LOCATION_QUEUE);
        REQUIRE(node->clock->timeline == timeline && node->queued_for == segment);
        REQUIRE(kind_is(node->kind, IS_MOVING) == of_tweens);
    }
}

static void visit_timeline(struct census *census, const struct timeline *timeline) {
    for (int segment = 0; segment < SEGMENT_COUNT; segment++) {
        const struct segment_queues *queues = &timeline->queues[segment];
        visit_queue(census, timeline, &queues->ready, segment, false);
        visit_queue(census, timeline, &queues->next, segment, false);
        visit_queue(census, timeline, &queues->moving, segment, true);
        visit_queue(census, timeline, &queues->next_moving, segment, true);
    }
    check_order(&timeline->catch_up);
    for (uint32_t i = 0; i < timeline->catch_up.soon_count; i++) {
        const struct deadline *deadline = &timeline->catch_up.soon[i];
        if (!is_live(deadline)) continue;
        sight(census, node_of_deadline(deadline), LOCATION_QUEUE);
        REQUIRE(timeline->in_pass && node_of_deadline(deadline)->clock->timeline == timeline);
    }
    for (struct list *link = timeline->decided.next; link != &timeline->decided; link = link->next) {
        const struct node *node = node_of_link(link);
        REQUIRE(link_is_sound(link) && node->clock && node->location == LOCATION_LIST);
        REQUIRE(node->clock->timeline == timeline);
    }
}

/* Returns the timeline's counts of alarms, and visits it the first time. */
static uint32_t *alarms_seen(struct census *census, const struct timeline *timeline) {
    size_t i = 0;
    while (i < census->timeline_count && census->timelines[i].timeline != timeline) i++;
    if (i == census->timeline_count) {
        REQUIRE(i < MOST_TIMELINES);
        census->timelines[census->timeline_count++].timeline = timeline;
        visit_timeline(census, timeline);
    }
    return census->timelines[i].alarms;
}

static void check_alarm(const struct sleepers *sleepers) {
    const struct clock *clock = sleepers->clock;
    /* So slow a clock may reach its deadline only after the end of time. */
    bool stands_still = clock->stopped || (clock->speed < 1e-9 && measure_is_scaled(sleepers->measure));
    REQUIRE(sleepers->alarm_ticket || !sleepers->deadlines.live || stands_still);
    if (!sleepers->alarm_ticket) return;
    REQUIRE(sleepers->deadlines.live && !clock->stopped);
    enum measure source = clock->source[sleepers->measure];
    const struct sleepers *base = clock->base ? clock->base->alarms[source] : NULL;
    const struct deadline_queue *alarms = base ? &base->deadlines : &clock->timeline->alarms[source];
    uint32_t found = 0;
    for (uint32_t i = 0; i < alarms->soon_count; i++)
        if (alarms->soon[i].owner == &sleepers->alarm_ticket && is_live(&alarms->soon[i])) {
            REQUIRE(!base || !base->alarm_ticket || base->alarm_for <= alarms->soon[i].at);
            found++;
        }
    REQUIRE(found == 1);
}

static void visit_sleepers(struct census *census, const struct sleepers *sleepers) {
    const struct deadline_queue *deadlines = &sleepers->deadlines;
    check_order(deadlines);
    REQUIRE(deadlines->live <= deadlines->total);
    check_alarm(sleepers);
    uint32_t live = 0;
    for (uint32_t i = 0; i < deadlines->soon_count; i++) {
        if (!is_live(&deadlines->soon[i])) continue;
        const struct node *node = node_of_deadline(&deadlines->soon[i]);
        sight(census, node, LOCATION_ASLEEP);
        REQUIRE(node->clock == sleepers->clock && node->measure == sleepers->measure);
        REQUIRE(node->deadline == deadlines->soon[i].at);
        live++;
    }
    REQUIRE(deadlines->wheel ? live <= deadlines->live : live == deadlines->live);
}

static void visit_clock(struct census *census, const struct clock *clock) {
    uint32_t *alarms = alarms_seen(census, clock->timeline);
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        if (clock->alarms) check_alarm(clock->alarms[measure]);
        if (clock->alarms && !clock->base)
            alarms[clock->source[measure]] += clock->alarms[measure]->alarm_ticket != 0;
        const struct sleepers *sleepers = clock->sleepers[measure];
        if (!sleepers) continue;
        REQUIRE(sleepers->clock == clock && sleepers->measure == measure);
        visit_sleepers(census, sleepers);
        if (!clock->base) alarms[clock->source[measure]] += sleepers->alarm_ticket != 0;
    }
    REQUIRE(clock->stopped || list_empty(&clock->due_in_pause));
    for (struct list *link = clock->due_in_pause.next; link != &clock->due_in_pause; link = link->next) {
        REQUIRE(link_is_sound(link));
        sight(census, node_of_link(link), LOCATION_PAUSED);
    }
}

/* The lists of signals, channels and promises cannot be found from here, and a wheel cannot be looked into.
 */
static void check_sightings(const struct node *node, uint32_t sightings) {
    REQUIRE((node->ticket != 0) == (node->location == LOCATION_QUEUE || node->location == LOCATION_ASLEEP));
    if (node->location == LOCATION_LIST) {
        REQUIRE(!list_empty(&node->link) && sightings <= 1);
    } else if (node->location == LOCATION_ASLEEP) {
        const struct sleepers *sleepers = node->clock->sleepers[node->measure];
        REQUIRE(sleepers && (sightings == 1 || (sleepers->deadlines.wheel && !sightings)));
        REQUIRE(!sleepers->alarm_ticket || sleepers->alarm_for <= node->deadline);
    } else {
        REQUIRE(sightings == (node->location != LOCATION_NOWHERE));
    }
}

void check_places(const struct scheduler *scheduler) {
    struct census census = {.sightings = calloc(scheduler->nodes.count, sizeof *census.sightings)};
    REQUIRE(census.sightings);
    REQUIRE(list_empty(&scheduler->unqueued) && !scheduler->merge.live);
    for (uint32_t i = 0; i < scheduler->nodes.count; i++) {
        struct node *node = node_in_slot(scheduler, i);
        if (!node) continue;
        if (node->clock->owner == node) visit_clock(&census, node->clock);
        for (struct list *link = node->waiters.next; link != &node->waiters; link = link->next) {
            REQUIRE(link_is_sound(link));
            sight(&census, node_of_link(link), LOCATION_LIST);
        }
    }
    for (uint32_t i = 0; i < scheduler->nodes.count; i++) {
        const struct node *node = node_in_slot(scheduler, i);
        if (node) check_sightings(node, census.sightings[i]);
    }
    for (size_t i = 0; i < census.timeline_count; i++)
        for (int measure = 0; measure < MEASURE_COUNT; measure++)
            REQUIRE(census.timelines[i].timeline->alarms[measure].live ==
                    census.timelines[i].alarms[measure]);
    free(census.sightings);
}
