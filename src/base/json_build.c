#include "base/json_build.h"

#include <stdlib.h>

#include "base/slots.h"
#include "base/text.h"

json_t *json_of_text(const char *text)
{
    json_t *string = json_string(text);
    if (!string) {
        char *printable = text_printable(text);
        string = json_string(printable);
        free(printable);
    }
    return string;
}

json_t *json_of_slots(const struct slot_set *slots)
{
    char *ranges = slot_set_format(slots);
    json_t *json = json_string(ranges);
    free(ranges);
    return json;
}
