/* Every node is in the one place where it says it is, and every sleeper has an alarm that will wake it. */
#include "invariants.h"

#include <stdlib.h>

enum { MOST_TIMELINES = 16 };

struct census {
    uint32_t *sightings; /* by node index */
    struct {
        const struct timeline *timeline;
        uint32_t alarms[STREAM_COUNT];
    } timelines[MOST_TIMELINES];
    size_t timeline_count;
};

static void sight(struct census *census, const struct node *node, enum place place) {
    REQUIRE(node->clock && node->place == place);
    census->sightings[node->index]++;
}

static const struct node *node_of_timer(const struct timer *timer) {
    return CONTAINER_OF(timer->owner, struct node, ticket);
}

static bool is_live(const struct timer *timer) {
    return *timer->owner == timer->ticket;
}

static void check_heap_order(const struct timer_queue *queue) {
    REQUIRE(queue->total <= queue->capacity);
    REQUIRE(queue->wheel ? queue->heap_count <= queue->total : queue->heap_count == queue->total);
    for (uint32_t i = 1; i < queue->heap_count; i++)
        REQUIRE(queue->heap[(i - 1) / 2].deadline <= queue->heap[i].deadline);
}

static void visit_queue(struct census *census, const struct timeline *timeline, const struct run_queue *queue,
                        enum segment segment, bool of_tweens) {
    REQUIRE(queue->head <= queue->tail && queue->tail <= queue->capacity);
    for (uint32_t i = queue->head; i < queue->tail; i++) {
        if (!turn_counts(queue->turns[i])) continue;
        const struct node *node = queue->turns[i].node;
        sight(census, node, PLACE_QUEUE);
        REQUIRE(node->clock->timeline == timeline && node->queued_for == segment);
        REQUIRE((node->kind == NODE_TWEEN) == of_tweens);
    }
}

static void visit_timeline(struct census *census, const struct timeline *timeline) {
    for (int segment = 0; segment < SEGMENT_COUNT; segment++) {
        const struct segment_queues *queues = &timeline->queues[segment];
        visit_queue(census, timeline, &queues->ready, segment, false);
        visit_queue(census, timeline, &queues->next, segment, false);
        visit_queue(census, timeline, &queues->tweens, segment, true);
        visit_queue(census, timeline, &queues->next_tweens, segment, true);
    }
    check_heap_order(&timeline->catch_up);
    for (uint32_t i = 0; i < timeline->catch_up.heap_count; i++) {
        const struct timer *timer = &timeline->catch_up.heap[i];
        if (!is_live(timer)) continue;
        sight(census, node_of_timer(timer), PLACE_QUEUE);
        REQUIRE(timeline->in_pass && node_of_timer(timer)->clock->timeline == timeline);
    }
    for (struct list *link = timeline->decided.next; link != &timeline->decided; link = link->next) {
        const struct node *node = node_of_link(link);
        REQUIRE(link_is_sound(link) && node->clock && node->place == PLACE_LIST);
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

static void check_alarm(const struct lane *lane) {
    const struct clock *clock = lane->clock;
    /* So slow a clock may reach its deadline only after the end of time. */
    bool stands_still = clock->paused || (clock->rate < 1e-9 && stream_is_scaled(lane->stream));
    REQUIRE(lane->alarm_ticket || !lane->sleepers.live || stands_still);
    if (!lane->alarm_ticket) return;
    REQUIRE(lane->sleepers.live && !clock->paused);
    const struct timer_queue *alarms = &clock->timeline->alarms[clock_source(clock, lane->stream)];
    uint32_t found = 0;
    for (uint32_t i = 0; i < alarms->heap_count; i++)
        found += alarms->heap[i].owner == &lane->alarm_ticket && is_live(&alarms->heap[i]);
    REQUIRE(found == 1);
}

static void visit_lane(struct census *census, const struct lane *lane) {
    const struct timer_queue *sleepers = &lane->sleepers;
    check_heap_order(sleepers);
    REQUIRE(sleepers->live <= sleepers->total);
    check_alarm(lane);
    uint32_t live = 0;
    for (uint32_t i = 0; i < sleepers->heap_count; i++) {
        if (!is_live(&sleepers->heap[i])) continue;
        const struct node *node = node_of_timer(&sleepers->heap[i]);
        sight(census, node, PLACE_LANE);
        REQUIRE(node->clock == lane->clock && node->stream == lane->stream);
        REQUIRE(node->deadline == sleepers->heap[i].deadline);
        live++;
    }
    REQUIRE(sleepers->wheel ? live <= sleepers->live : live == sleepers->live);
}

static void visit_clock(struct census *census, const struct clock *clock) {
    uint32_t *alarms = alarms_seen(census, clock->timeline);
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        const struct lane *lane = clock->lanes[stream];
        if (!lane) continue;
        REQUIRE(lane->clock == clock && lane->stream == stream);
        visit_lane(census, lane);
        alarms[clock_source(clock, stream)] += lane->alarm_ticket != 0;
    }
    REQUIRE(clock->paused || list_empty(&clock->held));
    for (struct list *link = clock->held.next; link != &clock->held; link = link->next) {
        REQUIRE(link_is_sound(link));
        sight(census, node_of_link(link), PLACE_HELD);
    }
}

/* The lists of signals, channels and promises cannot be found from here, and a wheel cannot be looked into.
 */
static void check_sightings(const struct node *node, uint32_t sightings) {
    REQUIRE((node->ticket != 0) == (node->place == PLACE_QUEUE || node->place == PLACE_LANE));
    if (node->place == PLACE_LIST) {
        REQUIRE(!list_empty(&node->link) && sightings <= 1);
    } else if (node->place == PLACE_LANE) {
        const struct lane *lane = node->clock->lanes[node->stream];
        REQUIRE(lane && (sightings == 1 || (lane->sleepers.wheel && !sightings)));
        REQUIRE(!lane->alarm_ticket || lane->alarm_for <= node->deadline);
    } else {
        REQUIRE(sightings == (node->place != PLACE_NOWHERE));
    }
}

void check_places(const struct scheduler *scheduler) {
    struct census census = {.sightings = calloc(scheduler->nodes.count, sizeof *census.sightings)};
    REQUIRE(census.sightings);
    REQUIRE(list_empty(&scheduler->starved) && !scheduler->merge.live);
    for (uint32_t i = 0; i < scheduler->nodes.count; i++) {
        struct node *node = node_in_slot(scheduler, i);
        if (!node) continue;
        if (node->clock->owner == node) visit_clock(&census, node->clock);
        for (struct list *link = node->waiters.next; link != &node->waiters; link = link->next) {
            REQUIRE(link_is_sound(link));
            sight(&census, node_of_link(link), PLACE_LIST);
        }
    }
    for (uint32_t i = 0; i < scheduler->nodes.count; i++) {
        const struct node *node = node_in_slot(scheduler, i);
        if (node) check_sightings(node, census.sightings[i]);
    }
    for (size_t i = 0; i < census.timeline_count; i++)
        for (int stream = 0; stream < STREAM_COUNT; stream++)
            REQUIRE(census.timelines[i].timeline->alarms[stream].live == census.timelines[i].alarms[stream]);
    free(census.sightings);
}
