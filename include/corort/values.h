/* Functions that make a corort_value. corort_string does not copy its text. */
#ifndef CORORT_VALUES_H
#define CORORT_VALUES_H

#include "base.h"

#include <string.h>

static inline corort_value corort_nil(void) {
    corort_value value = {CORORT_NIL, {false}};
    return value;
}

static inline corort_value corort_boolean(bool boolean) {
    corort_value value = {CORORT_BOOLEAN, {boolean}};
    return value;
}

static inline corort_value corort_integer(int64_t integer) {
    corort_value value = {CORORT_INTEGER, {false}};
    value.as.integer = integer;
    return value;
}

static inline corort_value corort_number(double number) {
    corort_value value = {CORORT_NUMBER, {false}};
    value.as.number = number;
    return value;
}

static inline corort_value corort_string(const char *text) {
    corort_value value = {text ? CORORT_STRING : CORORT_NIL, {false}};
    value.as.string.bytes = text;
    value.as.string.length = text ? strlen(text) : 0;
    return value;
}

#endif
