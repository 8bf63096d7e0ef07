/* The two formats of import and export. The main thread only. */
#pragma once

enum format { FORMAT_CSV, FORMAT_JSON_LINES, FORMAT_UNKNOWN };

/* By the word of --format, which may be NULL, or else by the file's name. It exits if the word is wrong. */
enum format format_choose(const char *word, const char *path);
