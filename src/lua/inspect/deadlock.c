/* Writes the summary of a program that is stuck, and finds a cycle of waits to show in it. */
#include "lua/inspect/inspect.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"

#include <stdio.h>
#include <string.h>

/* ---- Finding a cycle of waits ---- */

/* This is a depth-first search without recursion. Each node is two vertices: the node itself, and its
 * contents, which are all that it owns. The edges say what a vertex waits for:
 *
 *     contents                       each child, and the contents of each child
 *     a scope                        its contents
 *     a node with `next_entry`        each node that it waits through, such as a combinator's entries
 *     any other node                 the target of its wait, if there is one
 *
 * A node that is not active waits for nothing, but its contents still may. */

enum { MOST_LINKS_SHOWN = 20 };

enum mark { UNSEEN, ON_PATH, FINISHED };

struct vertex {
    struct node *node; /* NULL means that there is no vertex. */
    bool contents;
};

struct step {
    struct vertex vertex;
    struct vertex last; /* The last edge that was followed from `vertex` led here. */
};

struct search {
    const struct corort *rt;
    struct step *path;
    size_t length;
    uint8_t *marks;
};

static uint8_t *mark_of(const struct search *search, struct vertex vertex) {
    return &search->marks[2 * (size_t)vertex.node->index + vertex.contents];
}

/* Returns where the step's next edge leads. The result has no node if all edges have been followed. */
static struct vertex next_edge(const struct corort *rt, const struct step *step) {
    struct node *node = step->vertex.node, *last = step->last.node;
    struct node *child = last ? last->older : node->newest_child;
    if (step->vertex.contents)
        return last && !step->last.contents ? (struct vertex){last, true} : (struct vertex){child, false};
    if (!node_is_active(node)) return (struct vertex){0};
    const struct kind *kind = rt->kinds[node->kind];
    if (kind->next_entry) return (struct vertex){kind->next_entry(object_of(node), last), false};
    if (last) return (struct vertex){0};
    if (node->kind == NODE_SCOPE) return (struct vertex){node, true};
    struct object *target = wait_target(rt, object_of(node));
    return (struct vertex){target ? &target->node : NULL, false};
}

static void enter(struct search *search, struct vertex vertex) {
    *mark_of(search, vertex) = ON_PATH;
    search->path[search->length++] = (struct step){.vertex = vertex};
}

/* Returns the first step of a cycle, or NULL if there is none. The cycle runs from that step to the end of
 * the path. */
static const struct step *search_from(struct search *search, struct vertex start) {
    if (*mark_of(search, start) == UNSEEN) enter(search, start);
    while (search->length) {
        struct step *step = &search->path[search->length - 1];
        struct vertex next = step->last = next_edge(search->rt, step);
        if (!next.node) {
            *mark_of(search, step->vertex) = FINISHED;
            search->length--;
        } else if (*mark_of(search, next) == UNSEEN) {
            enter(search, next);
        } else if (*mark_of(search, next) == ON_PATH) {
            while (mark_of(search, step->vertex) != mark_of(search, next)) step--;
            return step;
        }
    }
    return NULL;
}

/* Adds the name and the line of an object. When the cycle returns to its first object, a name alone is
 * enough. */
static void add_link(const struct corort *rt, luaL_Buffer *text, const struct object *object,
                     bool is_repeat) {
    struct description description;
    describe(rt, object, &description);
    const char *name = object == runtime_root(rt) ? "rt.root" : object_name(rt, object);
    bool with_line = description.at[0] && !(is_repeat && name);
    lua_pushfstring(text->L, with_line ? "%s (%s)" : "%s", name ? name : object_kind_name(rt, object),
                    description.at);
    luaL_addvalue(text);
}

static void push_cycle(const struct search *search, lua_State *L, const struct step *step) {
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    luaL_addstring(&text, "The waits form a cycle: ");
    const struct object *first = NULL;
    int links = 0;
    for (; step < search->path + search->length; step++) {
        if (step->vertex.contents || kind_is(step->vertex.node->kind, IS_HIDDEN)) continue;
        if (!first) first = object_of(step->vertex.node);
        if (++links > MOST_LINKS_SHOWN) continue;
        add_link(search->rt, &text, object_of(step->vertex.node), false);
        luaL_addstring(&text, links == 1 ? " waits for " : ", which waits for ");
    }
    if (links > MOST_LINKS_SHOWN) luaL_addstring(&text, "others, the last of which waits for ");
    if (first) add_link(search->rt, &text, first, true);
    luaL_addchar(&text, '\n');
    luaL_pushresult(&text);
}

/* Pushes a line that names one cycle of waits, or an empty string. The path and the marks lie in a userdata,
 * so an error leaves nothing to free. May raise. */
static void push_cycle_of_waits(const struct corort *rt, lua_State *L) {
    size_t vertices = 2 * (size_t)rt->scheduler.nodes.count;
    struct search search = {rt, lua_newuserdatauv(L, vertices * (sizeof(struct step) + 1), 0), 0, NULL};
    search.marks = memset(search.path + vertices, UNSEEN, vertices);
    struct listing listing = {.rt = rt};
    const struct step *cycle = NULL;
    for (struct object *object; !cycle && (object = listing_next(&listing));)
        if (node_is_work(&object->node)) cycle = search_from(&search, (struct vertex){&object->node, false});
    if (cycle)
        push_cycle(&search, L, cycle);
    else
        lua_pushliteral(L, "");
    lua_remove(L, -2);
}

/* ---- Summaries ---- */

enum { ROWS_IN_SUMMARY = 100 };

void push_summary(const struct corort *rt, lua_State *L, const char *headline, bool with_cycle) {
    lua_pushfstring(L, "corort: %s:\n", headline);
    push_lines((struct listing){.rt = rt}, L, 1, ROWS_IN_SUMMARY);
    if (with_cycle) push_cycle_of_waits(rt, L);
    lua_concat(L, 2 + with_cycle);
}

struct summary {
    struct corort *rt;
    const char *headline;
    bool with_cycle;
};

static int report_summary(lua_State *L) {
    const struct summary *summary = vm_take_context(L);
    push_summary(summary->rt, L, summary->headline, summary->with_cycle);
    report_text(summary->rt, lua_tostring(L, -1));
    return 0;
}

void report_listing(struct corort *rt, lua_State *L, const char *headline, bool with_cycle) {
    if (!runtime_has_work(rt)) return;
    rt->vm.heap->grace++;
    bool reported = vm_pcall(L, report_summary, &(struct summary){rt, headline, with_cycle}, 0, 0);
    rt->vm.heap->grace--;
    if (reported) return;
    lua_pop(L, 1);
    char text[WHERE_SIZE];
    (void)snprintf(text, sizeof text, "corort: %s (not enough memory for a list)\n", headline);
    report_text(rt, text);
}
