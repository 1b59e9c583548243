/* The ways in which a node waits, and is woken.
 *
 * A node waits in one way at a time, which its `location` records:
 *
 *     for a frame or a pass    in a run queue of its timeline
 *     for a deadline           among the sleepers of its clock, and then in a run queue
 *     for an event             in the event's list of waiters, and then in a run queue or in `decided`
 *     for a pause to end       in a stopped clock's `due_in_pause`, once a pass has found it due but paused
 *
 * Waiting and waking cannot fail. If there is no memory to queue a node, it goes to the scheduler's
 * `unqueued` list, and the layer above fails it. Waking never runs a node, but only queues it. */
#ifndef CORORT_SCHEDULER_WAIT_H
#define CORORT_SCHEDULER_WAIT_H

#include "scheduler/scheduler.h"

/* ---- Starting a wait ---- */

/* These functions take a node that is not waiting. */

/* Waits for the next pass of `segment` to begin, which may still be in this frame. */
void wait_next_pass(struct scheduler *scheduler, struct node *node, enum segment segment);

/* Waits for a number of frames, or of fixed steps in the fixed segment. The node waits for at least one. */
void wait_frames(struct scheduler *scheduler, struct node *node, int64_t frames);

/* Waits for a time from now. If `seconds` is not positive, the node waits for the next frame. */
void wait_seconds(struct scheduler *scheduler, struct node *node, enum measure measure, double seconds);

/* Works as wait_seconds does, but keeps the beat (playback.h): if a deadline woke the node in this frame, the
 * time counts from that deadline. */
void wait_beat(struct scheduler *scheduler, struct node *node, double seconds);

/* Waits for a time on the node's clock. If that time is FLICKS_NEVER, the node is not queued at all. */
void wait_until(struct scheduler *scheduler, struct node *node, enum measure measure, flicks deadline);

/* Adds the node to an event's waiters: at the front if `first` is set, and otherwise at the end. */
void wait_in(struct node *node, struct list *waiters, bool first);

enum { MOST_CALLS_A_PASS = 100 };

struct repeat {
    double period; /* In seconds, or 0 for every frame. */
    uint8_t calls; /* Runs so far in this pass. */
};

/* Makes a node that has run at its deadline wait for the next one, without drift. If that deadline has passed
 * too, the node runs again in this pass. After MOST_CALLS_A_PASS runs, the remaining missed periods are
 * dropped. */
void wait_repeat(struct scheduler *scheduler, struct node *node, struct repeat *repeat);

/* Puts a node that could not be queued in the scheduler's `unqueued` list. */
void wait_without_memory(struct scheduler *scheduler, struct node *node);

static ALWAYS_INLINE void wait_in_queue(struct scheduler *scheduler, struct node *node,
                                        struct run_queue *queue) {
    node->ticket = scheduler_ticket(scheduler);
    node->location = LOCATION_QUEUE;
    if (UNLIKELY(!run_queue_push(queue, scheduler->heap, node))) wait_without_memory(scheduler, node);
}

static ALWAYS_INLINE void wait_next_frame(struct scheduler *scheduler, struct node *node) {
    struct run_queue *queue = &node->clock->timeline->queues[node->segment].next;
    node->queued_for = node->segment;
    node->chain = 0;
    wait_in_queue(scheduler, node, queue);
}

/* Queues a moving node, which is a tween, for the next pass of its segment. */
static ALWAYS_INLINE void wait_to_move(struct scheduler *scheduler, struct node *node) {
    wait_in_queue(scheduler, node, &node->clock->timeline->queues[node->segment].next_moving);
}

/* Works as wait_next_frame does, for a node that will call wait_dt afterwards. */
static ALWAYS_INLINE void wait_next_frame_timed(struct scheduler *scheduler, struct node *node) {
    if (UNLIKELY(node->segment == SEGMENT_LAZY)) {
        node->deadline = clock_now(node->clock, MEASURE_GAME);
        node->woke_at = 0;
    }
    wait_next_frame(scheduler, node);
}

/* Returns how long wait_next_frame_timed took, in the node's seconds. A lazy node may have waited for many
 * frames. */
static inline double wait_dt(const struct node *node) {
    if (LIKELY(node->segment != SEGMENT_LAZY)) return clock_dt(node->clock, node->segment);
    return flicks_to_seconds(clock_now(node->clock, MEASURE_GAME) - node->deadline);
}

/* ---- Ending a wait ---- */

/* A woken node may wake another in the same pass. After a chain of this many wake-ups, the next node waits
 * for a later pass, so that tasks that keep waking each other cannot hang a frame. */
enum { LONGEST_CHAIN = 100 };

/* Takes a node out of whatever it waits in. Does nothing if the node is not waiting. */
void wait_cancel(struct node *node);

/* Ends a wait because of an event. An urgent node goes ahead of all other nodes. Any other node joins the
 * running pass if that is of its segment, and otherwise waits for its segment's next pass. */
void wake(struct scheduler *scheduler, struct node *node);

/* Works as wake does, but treats an urgent node like any other. */
void wake_in_order(struct scheduler *scheduler, struct node *node);

void wake_all(struct scheduler *scheduler, struct list *waiters);

/* Keeps a node that is due but paused, until the clock that pauses it runs again. */
void wait_for_resume(struct node *node);

/* Queues a node again that was already due, as after wait_for_resume. Its `link` must be in no list. */
void wait_release(struct scheduler *scheduler, struct node *node);

/* ---- Sleepers and alarms ---- */

/* Sleepers are the nodes that wait for a deadline on one clock, in one measure. Their deadlines are in the
 * clock's own time. Only the earliest has an alarm, which is an entry in the timeline's queue, in the
 * timeline's time. So a change of the clock's speed moves one alarm, and no sleeper. An alarm may be early,
 * but never late.
 *
 * A clock that has a base puts its alarms in the base instead. The base keeps them in a struct sleepers too,
 * which has one alarm of its own:
 *
 *     timeline.alarms <--- clock.sleepers <--- nodes
 *                     <--- base.alarms    <--- clock.sleepers <--- nodes
 */

struct sleepers {
    struct sleepers *next_due; /* Chains the sleepers whose alarms are due in this frame or step. */
    struct clock *clock;       /* NULL in a free record. */
    struct deadline_queue deadlines;
    uint64_t alarm_ticket; /* The ticket of the alarm, or 0 if no alarm is set. */
    flicks alarm_for;      /* The deadline that the alarm stands for, or FLICKS_NEVER. */
    uint8_t measure;
    bool are_alarms; /* The entries are the alarms of other clocks, and not nodes. */
};

/* Puts a node that has a ticket and a deadline to sleep on its clock. Returns false if there is no memory. */
bool sleepers_add(struct scheduler *scheduler, struct node *node);

/* Replaces the alarm with an alarm for the earliest deadline. A stopped clock gets no alarm. */
void sleepers_set_alarm(struct scheduler *scheduler, struct sleepers *sleepers);

/* Sets all the alarms of a clock again, in every measure. */
void sleepers_set_alarms(struct scheduler *scheduler, struct clock *clock);

/* Cancels all the alarms of a clock. Call this before the clock's base, timeline or sources change. */
void sleepers_clear_alarms(struct clock *clock);

/* Resets a clock's queues so that its time can go back to 0. No node may be asleep on the clock. */
void sleepers_forget_time(struct scheduler *scheduler, struct clock *clock);

/* Frees the sleepers of a clock that is being freed. */
void sleepers_free(struct scheduler *scheduler, struct clock *clock);

/* Gives a clock the queues in which a base keeps the alarms of other clocks. Returns false if there is no
 * memory. */
bool sleepers_open_base(struct scheduler *scheduler, struct clock *clock);

/* Sets the alarms of all clocks again, after there was no memory for some alarm. */
void sleepers_restore_alarms(struct scheduler *scheduler);

void sleepers_shrink(struct scheduler *scheduler);

/* Frees the sleepers of all clocks, when the scheduler closes. */
void sleepers_close(struct scheduler *scheduler);

#endif
