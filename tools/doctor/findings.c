#include "doctor/findings.h"

#include <stdlib.h>

#include "base/require.h"
#include "base/text.h"

/* Findings quote names that any user of the machine can choose. */
static char *format_printable(const char *format, va_list arguments)
{
    char *raw = text_format_list(format, arguments);
    char *printable = text_printable(raw);
    free(raw);
    return printable;
}

void findings_add(struct findings *findings, const char *topic, enum verdict verdict, const char *format, ...)
{
    require(findings->count < FINDINGS_MAX);
    va_list arguments;
    va_start(arguments, format);
    findings->items[findings->count++] =
        (struct finding){topic, verdict, format_printable(format, arguments), NULL};
    va_end(arguments);
}

void findings_add_fix(struct findings *findings, const char *format, ...)
{
    require(findings->count > 0);
    va_list arguments;
    va_start(arguments, format);
    char *command = format_printable(format, arguments);
    va_end(arguments);

    struct finding *finding = &findings->items[findings->count - 1];
    char *earlier = finding->fix;
    finding->fix = earlier ? text_format("%s\n%s", earlier, command) : text_format("%s", command);
    free(earlier);
    free(command);
}

void findings_free(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        free(findings->items[i].summary);
        free(findings->items[i].fix);
    }
    findings->count = 0;
}
