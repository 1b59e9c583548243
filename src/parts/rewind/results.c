/* The jobs and the host's promises that are under way when a snapshot is taken.
 *
 * Their records lie outside the arena. A snapshot "holds" each, so that it outlasts the game's interest in
 * it. A restore parts the present from its records, and joins the restored game to those of the snapshot. A
 * result that the game has had already is put in the mail again, in the frame and the order in which it first
 * came. So the same frames play the same way. */
#include "lua/jobs/jobs.h"
#include "lua/kinds/kinds.h"
#include "parts/rewind/rewind.h"

#include <stdlib.h>

struct result_list {
    size_t count;
    struct result {
        struct post *post;
        struct object *object; /* A job's. */
        bool is_over;          /* The job had come back, and its object was yet to have its turn. */
        anchor anchor;         /* A promise's. */
    } entries[];
};

static struct script_job *job_of_post(struct post *post) {
    return CONTAINER_OF(post, struct script_job, base.post);
}

static struct corort_promise *promise_of_post(struct post *post) {
    return CONTAINER_OF(post, struct corort_promise, post);
}

static struct hold *hold_of(struct post *post) {
    return post->kind == POST_JOB ? &job_of_post(post)->hold : &promise_of_post(post)->hold;
}

static void add(struct result_list *list, size_t *count, struct result result) {
    ++*count;
    if (!list) return;
    list->entries[list->count++] = result;
    hold_of(result.post)->count++;
}

size_t results_save(struct corort *rt, struct result_list *list) {
    const struct hub *hub = rt->vm.hub;
    size_t count = 0;
    if (list) list->count = 0;
    for (struct list *link = hub->jobs.next; link != &hub->jobs; link = link->next) {
        struct script_job *job = CONTAINER_OF(link, struct script_job, base.link);
        if (job->object) add(list, &count, (struct result){&job->base.post, job->object, job->over, 0});
    }
    for (struct list *link = hub->host_promises.next; link != &hub->host_promises; link = link->next) {
        struct corort_promise *promise = CONTAINER_OF(link, struct corort_promise, link);
        add(list, &count, (struct result){.post = &promise->post, .anchor = promise->anchor});
    }
    return sizeof *list + count * sizeof *list->entries;
}

void results_release(struct result_list *list) {
    while (list->count) {
        struct post *post = list->entries[--list->count].post;
        hold_of(post)->count--;
        if (post->kind == POST_JOB)
            job_drop_if_unwanted(job_of_post(post));
        else
            promise_drop_if_unwanted(promise_of_post(post));
    }
}

static int compare_arrivals(const void *first, const void *second) {
    const struct hold *a = hold_of(((const struct result *)first)->post),
                      *b = hold_of(((const struct result *)second)->post);
    if (a->frame != b->frame) return a->frame < b->frame ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

void results_enter(struct corort *rt, struct result_list *list) {
    struct hub *hub = rt->vm.hub;
    struct list parted;
    list_init(&parted);
    list_take(&parted, &hub->host_promises);
    for (struct list *link = parted.next; link != &parted; link = link->next)
        promise_detach(CONTAINER_OF(link, struct corort_promise, link));
    jobs_detach_silently(rt);

    qsort(list->entries, list->count, sizeof *list->entries, compare_arrivals);
    for (const struct result *entry = list->entries; entry < list->entries + list->count; entry++) {
        bool has_result = entry->post->kind == POST_JOB
                              ? job_attach(job_of_post(entry->post), entry->object, entry->is_over)
                              : promise_attach(promise_of_post(entry->post), entry->anchor);
        if (has_result) list_append(&rewind_of(rt)->results_to_repeat, &entry->post->link);
    }
    while (!list_empty(&parted))
        promise_drop_if_unwanted(CONTAINER_OF(list_pop(&parted), struct corort_promise, link));
}

void results_repeat(struct corort *rt, uint64_t frame) {
    struct list *results = &rewind_of(rt)->results_to_repeat;
    while (!list_empty(results) && hold_of(CONTAINER_OF(results->next, struct post, link))->frame <= frame)
        list_append(&rt->vm.hub->collected, list_pop(results));
}
