/* Frees the blocks of a large file a few at a time, on a thread of its own. Freeing a gigabyte at once can
 * take a third of a second, in which no sync ends, and so no write is acknowledged. Any thread. */
#pragma once

/* As unlinkat(). If the disk has plenty of space, a large file's comes back only over the next seconds.
 * Whoever has the file open, or has another link to it, keeps all of it. */
int shrinker_unlink(int directory, const char *name);
