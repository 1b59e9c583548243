#include "parts/input/events.h"

#include "api/api.h"

#include <math.h>
#include <string.h>

enum event_field {
    EVENT_KEY = 1,
    EVENT_BUTTON,
    EVENT_FINGER,
    EVENT_X,
    EVENT_Y,
    EVENT_TIME,
    EVENT_DX,
    EVENT_DY,
    EVENT_TEXT,
    EVENT_AXIS,
    EVENT_VALUE
};

enum field_sort { FIELD_IS_NAME, FIELD_IS_TEXT, FIELD_IS_AMOUNT };

static const struct {
    char name[7];
    uint8_t sort;
    const char *needed; /* What to say if the field is missing, or NULL if it has a default. */
} EVENT_FIELDS[] = {
    [EVENT_KEY] = {"key", FIELD_IS_NAME, "a key, such as key = \"space\""},
    [EVENT_BUTTON] = {"button", FIELD_IS_NAME, NULL},
    [EVENT_FINGER] = {"finger", FIELD_IS_NAME, NULL},
    [EVENT_X] = {"x", FIELD_IS_AMOUNT, NULL},
    [EVENT_Y] = {"y", FIELD_IS_AMOUNT, NULL},
    [EVENT_TIME] = {"time", FIELD_IS_AMOUNT, NULL},
    [EVENT_DX] = {"dx", FIELD_IS_AMOUNT, NULL},
    [EVENT_DY] = {"dy", FIELD_IS_AMOUNT, NULL},
    [EVENT_TEXT] = {"text", FIELD_IS_TEXT, "its text, such as text = \"a\""},
    [EVENT_AXIS] = {"axis", FIELD_IS_NAME, "an axis, such as axis = \"left_x\""},
    [EVENT_VALUE] = {"value", FIELD_IS_AMOUNT, "a value, such as value = 0.5"},
};

enum { MOST_EVENT_FIELDS = 3 };

static const struct event_form {
    char type[12];
    uint8_t fields[MOST_EVENT_FIELDS + 1]; /* The list ends with 0. */
} EVENT_FORMS[] = {
    [CORORT_INPUT_KEY_DOWN] = {"key_down", {EVENT_KEY}},
    [CORORT_INPUT_KEY_UP] = {"key_up", {EVENT_KEY}},
    [CORORT_INPUT_BUTTON_DOWN] = {"button_down", {EVENT_BUTTON, EVENT_X, EVENT_Y}},
    [CORORT_INPUT_BUTTON_UP] = {"button_up", {EVENT_BUTTON, EVENT_X, EVENT_Y}},
    [CORORT_INPUT_TOUCH_DOWN] = {"touch_down", {EVENT_FINGER, EVENT_X, EVENT_Y}},
    [CORORT_INPUT_TOUCH_UP] = {"touch_up", {EVENT_FINGER, EVENT_X, EVENT_Y}},
    [CORORT_INPUT_MOVE] = {"move", {EVENT_X, EVENT_Y}},
    [CORORT_INPUT_WHEEL] = {"wheel", {EVENT_DX, EVENT_DY}},
    [CORORT_INPUT_TEXT] = {"text", {EVENT_TEXT}},
    [CORORT_INPUT_AXIS] = {"axis", {EVENT_AXIS, EVENT_VALUE}},
    /* Only scripts have these types, each of which stands for a down and an up event. */
    {"press", {EVENT_KEY}},
    {"click", {EVENT_BUTTON, EVENT_X, EVENT_Y}},
    {"tap", {EVENT_FINGER, EVENT_X, EVENT_Y}},
};

/* Returns the form whose type is at `index`, or NULL. */
static const struct event_form *find_event_form(lua_State *L, int index) {
    size_t size = 0;
    const char *type = lua_type(L, index) == LUA_TSTRING ? lua_tolstring(L, index, &size) : NULL;
    for (size_t i = 1; size && size < sizeof EVENT_FORMS->type && i < COUNT_OF(EVENT_FORMS); i++) {
        const char *known = EVENT_FORMS[i].type;
        if (*known == *type && known[size - 1] && memcmp(known, type, size + 1) == 0) return &EVENT_FORMS[i];
    }
    return NULL;
}

/* ---- Reading a script's event ---- */

/* Returns the results of a refusal. The stack has the culprit, and above it the pattern of the message. */
static int refuse_event(lua_State *L) {
    lua_pushnil(L);
    lua_insert(L, -3);
    return 3;
}

/* Pushes a field of the event at index 1. If that is of the wrong sort, also pushes the pattern of the
 * message, and returns false. */
static bool push_event_field(lua_State *L, int field) {
    static const char *const sorts[] = {"a string or an integer", "a string", "a finite number"};
    int type = lua_getfield(L, 1, EVENT_FIELDS[field].name), sort = EVENT_FIELDS[field].sort;
    if (type == LUA_TNIL) return true;
    if (sort == FIELD_IS_AMOUNT ? type == LUA_TNUMBER && isfinite(lua_tonumber(L, -1))
                                : type == LUA_TSTRING || (sort == FIELD_IS_NAME && lua_isinteger(L, -1)))
        return true;
    lua_pushfstring(L, "%s must be %s, got %%s", EVENT_FIELDS[field].name, sorts[sort]);
    return false;
}

int input_read_event(lua_State *L) {
    enum { TYPE = 2, HAS_POSITION = 4 }; /* These are the stack indices of results. */
    lua_settop(L, 1);
    if (!lua_istable(L, 1)) {
        lua_pushliteral(L, "expected an event such as { type = \"press\", key = \"space\" }, got %s");
        return refuse_event(L);
    }
    lua_getfield(L, 1, "type");
    const struct event_form *form = find_event_form(L, TYPE);
    if (!form) {
        lua_pushliteral(L, "unknown type %s (known: key_down, key_up, press, button_down, button_up, click, "
                           "touch_down, touch_up, tap, move, wheel, text, axis)");
        return refuse_event(L);
    }
    if (!push_event_field(L, EVENT_TIME)) return refuse_event(L);
    bool has_position = false;
    lua_pushboolean(L, false);
    for (const uint8_t *field = form->fields; *field; field++) {
        if (!push_event_field(L, *field)) return refuse_event(L);
        if (!lua_isnil(L, -1)) {
            has_position |= *field == EVENT_X || *field == EVENT_Y;
            continue;
        }
        if (EVENT_FIELDS[*field].needed) {
            lua_pushfstring(L, "%s %s event needs %s", *form->type == 'a' ? "an" : "a", form->type,
                            EVENT_FIELDS[*field].needed);
            return refuse_event(L);
        }
        lua_pop(L, 1);
        if (*field == EVENT_BUTTON)
            lua_pushliteral(L, "left");
        else
            lua_pushinteger(L, *field == EVENT_FINGER ? 1 : 0);
    }
    lua_pushboolean(L, has_position);
    lua_replace(L, HAS_POSITION);
    return lua_gettop(L) - 1;
}

/* ---- Writing events ---- */

int input_make_event(lua_State *L) {
    const struct event_form *form = find_event_form(L, 1);
    luaL_argcheck(L, form, 1, "unknown type");
    lua_settop(L, 2 + MOST_EVENT_FIELDS);
    lua_createtable(L, 0, 4);
    lua_pushvalue(L, 1);
    lua_setfield(L, -2, "type");
    lua_pushvalue(L, 2);
    lua_setfield(L, -2, "time");
    for (int i = 0; form->fields[i]; i++) {
        lua_pushvalue(L, 3 + i);
        lua_setfield(L, -2, EVENT_FIELDS[form->fields[i]].name);
    }
    return 1;
}

/* Sets a field of the table on top. A whole number becomes an integer, as it would if the host pushed its
 * pixel coordinates itself. */
static void set_amount(lua_State *L, const char *field, double amount) {
    lua_Integer whole;
    if (vm_to_integer(amount, &whole) && (double)whole == amount)
        lua_pushinteger(L, whole);
    else
        lua_pushnumber(L, amount);
    lua_setfield(L, -2, field);
}

void input_write_event(lua_State *L, const corort_input_event *event) {
    const struct event_form *form = &EVENT_FORMS[event->type];
    lua_pushstring(L, form->type);
    lua_setfield(L, -2, "type");
    for (const uint8_t *field = form->fields; *field; field++) {
        const char *name = EVENT_FIELDS[*field].name;
        if (EVENT_FIELDS[*field].sort == FIELD_IS_AMOUNT) {
            bool is_x = *field == EVENT_X || *field == EVENT_DX;
            set_amount(L, name, *field == EVENT_VALUE ? event->value : is_x ? event->x : event->y);
        } else {
            api_push_values(L, &event->which, 1);
            lua_setfield(L, -2, name);
        }
    }
    if (event->has_time) set_amount(L, "time", event->time);
}
