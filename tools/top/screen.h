/* top's screen, in ncurses. The main thread only. */
#pragma once

#include "top/sampler.h"

struct screen {
    void *terminal;
    int scroll;        /* rows of the table that are above the screen */
    bool hides_blocks; /* the rows under a thread that runs several */
};

/* False if ncurses does not know the terminal. */
bool screen_open(struct screen *screen);
void screen_close(struct screen *screen);

/* Takes the keys and resizes that are waiting. False if the user quits. */
bool screen_take_keys(struct screen *screen);

void screen_draw(struct screen *screen, const struct sampler *sampler);
