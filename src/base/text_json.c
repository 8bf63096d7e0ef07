#include "base/text_json.h"

#include <stdlib.h>

#include "base/text.h"

json_t *text_json(const char *text)
{
    json_t *string = json_string(text);
    if (!string) {
        char *printable = text_printable(text);
        string = json_string(printable);
        free(printable);
    }
    return string;
}
