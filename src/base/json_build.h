/* What Jansson lacks for building JSON. Any thread. */
#pragma once

#include <jansson.h>

/* These two are for where memory may be refused. They take over the references that they are given, and
 * return NULL if any of them is NULL. So a refusal anywhere ends as NULL at the top. */
static inline json_t *json_with_member(json_t *object, const char *name, json_t *value)
{
    if (json_object_set_new(object, name, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static inline json_t *json_with_item(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) == 0)
        return array;
    json_decref(array);
    return NULL;
}

/* A path or a name need not be UTF-8, but JSON must be: such a text is given as text_printable() makes it. */
json_t *json_of_text(const char *text);

struct slot_set;

/* A string such as "0-99,150". */
json_t *json_of_slots(const struct slot_set *slots);
