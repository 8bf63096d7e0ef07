/* For JSON that is built where memory may be refused. These take over the references that they are given, and
 * return NULL if any of them is NULL. So a refusal anywhere ends as NULL at the top. Any thread. */
#pragma once

#include <jansson.h>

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
