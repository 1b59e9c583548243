/* rt.hash: a hash of plain data that depends on no address, and on no order of keys.
 *
 * One pass turns the data into a graph. Each table is a node, with the sum of the hashes of its plain fields
 * and a link for each other field. A node that leads to no cycle then takes in the hashes of its children, so
 * equal trees have equal hashes. The other nodes are told apart by the shortest ways that lead to them, and
 * by what lies beyond them. */
#include "lua/share/data_hash.h"

#include "base/address_table.h"
#include "base/hash.h"
#include "lua/share/buffer.h"
#include "lua/share/modules.h"

#include <string.h>

/* The hashes depend on these numbers, so they must not change. */
enum salt { SALT_INTEGER = 16, SALT_FLOAT, SALT_PAIR, SALT_KEY, SALT_VALUE, SALT_PACKED, SALT_BUFFER };
/* Each round tells apart nodes that differ only in where they lead, as the round before has seen it. */
enum { ROUNDS = 4 };
enum { ARGUMENT = 1, QUEUE, MODE_KEY, CURRENT };

/* Node 0 has the argument as its only field. As a link, or as the end of a list, 0 means none. */
struct hash_node {
    uint64_t sum, place;
    uint32_t first_in, first_out;
    uint32_t unfinished; /* The links whose ends are not in `sum`. */
    uint32_t depth, next, previous;
};

struct hash_link {
    uint64_t label;
    uint32_t from, to, next_in, next_out;
};

struct hasher {
    struct vm *vm;
    struct address_table numbers;
    struct byte_array nodes, links;
    uint32_t node_count, link_count;
};

static uint64_t mix(uint64_t first, uint64_t second) {
    return hash_word(hash_word(hash_word(0, first), second), 0);
}

static uint64_t hash_text(uint64_t salt, const unsigned char *bytes, size_t size) {
    uint64_t hash = mix(salt, size);
    for (size_t at = 0; at < size;) {
        uint64_t word = 0;
        for (int shift = 0; shift < 64 && at < size; shift += 8) word |= (uint64_t)bytes[at++] << shift;
        hash = hash_word(hash_word(hash, word), 0);
    }
    return hash;
}

/* ---- Making the graph ---- */

static struct hash_node *nodes_of(const struct hasher *hasher) {
    return (void *)hasher->nodes.bytes;
}

static struct hash_link *links_of(const struct hasher *hasher) {
    return (void *)hasher->links.bytes;
}

static void append_zeros(struct hasher *hasher, lua_State *L, struct byte_array *array, size_t size) {
    if (array->size / size == INT32_MAX || !byte_array_reserve(array, hasher->vm->heap, size))
        vm_raise_memory(L);
    memset(array->bytes + array->size, 0, size);
    array->size += size;
}

/* Pops the value whose fields the node is to get, or false. */
static uint32_t add_node(struct hasher *hasher, lua_State *L) {
    append_zeros(hasher, L, &hasher->nodes, sizeof(struct hash_node));
    lua_rawseti(L, QUEUE, hasher->node_count);
    return hasher->node_count++;
}

static void add_link(struct hasher *hasher, lua_State *L, uint32_t from, uint64_t label, uint32_t to) {
    append_zeros(hasher, L, &hasher->links, sizeof(struct hash_link));
    struct hash_node *nodes = nodes_of(hasher);
    uint32_t link = hasher->link_count++;
    links_of(hasher)[link] = (struct hash_link){label, from, to, nodes[to].first_in, nodes[from].first_out};
    nodes[to].first_in = nodes[from].first_out = link;
    nodes[from].unfinished++;
}

/* A value has either a node or a hash. */
struct hashed {
    uint32_t node;
    uint64_t hash;
};

static uint32_t node_for(struct hasher *hasher, lua_State *L, int index) {
    if (!address_table_reserve(&hasher->numbers, hasher->vm->heap, hasher->node_count)) vm_raise_memory(L);
    uintptr_t address = (uintptr_t)lua_topointer(L, index);
    struct address_entry *entry = address_table_find(&hasher->numbers, address);
    if (!entry->value) {
        lua_pushvalue(L, index);
        *entry =
            (struct address_entry){address, (void *)(uintptr_t)add_node(hasher, L)}; /* NOLINT: a number */
    }
    return (uint32_t)(uintptr_t)entry->value;
}

static uint64_t hash_number(lua_State *L, int index) {
    if (lua_isinteger(L, index)) return mix(SALT_INTEGER, (uint64_t)lua_tointeger(L, index));
    double number = (double)lua_tonumber(L, index);
    uint64_t bits = UINT64_MAX; /* Processors give a NaN different bits. */
    if (number == number) memcpy(&bits, &number, sizeof bits);
    return mix(SALT_FLOAT, bits);
}

static struct hashed look_at(struct hasher *hasher, lua_State *L, int index) {
    int type = lua_type(L, index);
    if (type == LUA_TNUMBER) return (struct hashed){0, hash_number(L, index)};
    if (type == LUA_TTABLE || type == LUA_TUSERDATA) return (struct hashed){node_for(hasher, L, index), 0};
    if (type != LUA_TSTRING)
        return (struct hashed){0, mix((uint64_t)type, (uint64_t)lua_toboolean(L, index))};
    size_t size;
    const char *text = lua_tolstring(L, index, &size);
    return (struct hashed){0, hash_text(LUA_TSTRING, (const unsigned char *)text, size)};
}

static void add_field(struct hasher *hasher, lua_State *L, uint32_t node, uint64_t label,
                      struct hashed value) {
    if (value.node)
        add_link(hasher, L, node, label, value.node);
    else
        nodes_of(hasher)[node].sum += mix(label, value.hash);
}

/* What a weak table has depends on when the collector has run. */
static bool is_weak(lua_State *L) {
    if (!lua_getmetatable(L, CURRENT)) return false;
    lua_pushvalue(L, MODE_KEY);
    return lua_rawget(L, -2) == LUA_TSTRING;
}

static void read_table(struct hasher *hasher, lua_State *L, uint32_t node) {
    for (lua_pushnil(L); lua_next(L, CURRENT); lua_pop(L, 1)) {
        struct hashed key = look_at(hasher, L, -2), value = look_at(hasher, L, -1);
        if (!key.node) {
            add_field(hasher, L, node, key.hash, value);
            continue;
        }
        lua_pushboolean(L, false);
        uint32_t pair = add_node(hasher, L);
        add_link(hasher, L, node, SALT_PAIR, pair);
        add_field(hasher, L, pair, SALT_KEY, key);
        add_field(hasher, L, pair, SALT_VALUE, value);
    }
}

static void read_userdata(struct hasher *hasher, lua_State *L, uint32_t node) {
    const struct corort_buffer *buffer = buffer_at(hasher->vm, L, CURRENT);
    nodes_of(hasher)[node].sum = buffer ? hash_text(SALT_BUFFER, buffer->bytes, buffer->size) : LUA_TUSERDATA;
    if (!type_push_packer(hasher->vm, L, CURRENT)) return;
    if (!type_pack(hasher->vm, L, CURRENT + 1, CURRENT))
        vm_raise(L, "rt.hash cannot read a userdata: %s", lua_tostring(L, -1));
    add_field(hasher, L, node, SALT_PACKED, look_at(hasher, L, -1));
}

static int make_graph(lua_State *L) {
    struct hasher *hasher = vm_take_context(L);
    lua_newtable(L);
    lua_pushliteral(L, "__mode");
    append_zeros(hasher, L, &hasher->nodes, sizeof(struct hash_node));
    append_zeros(hasher, L, &hasher->links, sizeof(struct hash_link));
    add_field(hasher, L, 0, SALT_VALUE, look_at(hasher, L, ARGUMENT));
    for (uint32_t node = 1; node < hasher->node_count; node++, lua_settop(L, MODE_KEY)) {
        int type = lua_rawgeti(L, QUEUE, node);
        if (type == LUA_TTABLE && !is_weak(L)) read_table(hasher, L, node);
        if (type == LUA_TUSERDATA) read_userdata(hasher, L, node);
    }
    return 0;
}

/* ---- Hashing the graph ---- */

static void finish_trees(struct hash_node *nodes, const struct hash_link *links, uint32_t count) {
    uint32_t ready = 0;
    for (uint32_t node = 1; node < count; node++) {
        if (nodes[node].unfinished) continue;
        nodes[node].next = ready;
        ready = node;
    }
    while (ready) {
        const struct hash_node *child = &nodes[ready];
        ready = child->next;
        for (uint32_t link = child->first_in; link; link = links[link].next_in) {
            struct hash_node *parent = &nodes[links[link].from];
            parent->sum += mix(links[link].label, child->sum);
            if (--parent->unfinished || parent == nodes) continue;
            parent->next = ready;
            ready = links[link].from;
        }
    }
}

/* Goes through the unfinished nodes breadth first, and gives each a place that follows from those one step
 * nearer to the root. Returns the last. */
static uint32_t place_nodes(struct hash_node *nodes, const struct hash_link *links) {
    for (uint32_t last = 0, at = 0;; at = nodes[at].next) {
        struct hash_node *node = &nodes[at];
        node->place = mix(node->place, node->sum);
        for (uint32_t link = node->first_out; link; link = links[link].next_out) {
            struct hash_node *child = &nodes[links[link].to];
            if (!child->unfinished) continue;
            if (!child->depth) {
                child->depth = node->depth + 1;
                child->previous = last;
                last = nodes[last].next = links[link].to;
            }
            if (child->depth > node->depth) child->place += mix(node->place, links[link].label);
        }
        if (!node->next) return at;
    }
}

/* A link to a deeper node counts with all that lies there. Any other counts with the place that it leads to.
 */
static void finish_cycles(struct hash_node *nodes, const struct hash_link *links) {
    for (uint32_t at = place_nodes(nodes, links);; at = nodes[at].previous) {
        struct hash_node *node = &nodes[at];
        for (uint32_t link = node->first_out; link; link = links[link].next_out) {
            const struct hash_node *child = &nodes[links[link].to];
            if (child->unfinished)
                node->sum += mix(links[link].label, child->depth > node->depth ? child->sum : child->place);
        }
        if (!at) return;
    }
}

static int rt_hash(lua_State *L) {
    struct hasher hasher = {.vm = vm_check(L), .node_count = 1, .link_count = 1};
    luaL_checkany(L, ARGUMENT);
    lua_settop(L, ARGUMENT);
    bool has_graph = vm_pcall(L, make_graph, &hasher, 1, 0);
    if (has_graph) {
        finish_trees(nodes_of(&hasher), links_of(&hasher), hasher.node_count);
        for (int round = 0; round < (nodes_of(&hasher)->unfinished ? ROUNDS : 0); round++)
            finish_cycles(nodes_of(&hasher), links_of(&hasher));
        lua_pushinteger(L, (lua_Integer)nodes_of(&hasher)->sum);
    }
    address_table_close(&hasher.numbers, hasher.vm->heap);
    byte_array_free(&hasher.nodes, hasher.vm->heap);
    byte_array_free(&hasher.links, hasher.vm->heap);
    if (!has_graph) vm_raise_top(L);
    return 1;
}

static const luaL_Reg FUNCTIONS[] = {{"hash", rt_hash}, {NULL, NULL}};

const struct bindings HASH_LIBRARY = {.functions = FUNCTIONS};
