#include "config/responsiveness.h"

#include "base/require.h"

unsigned responsiveness_flush_signals(unsigned level)
{
    static const unsigned signals[RESPONSIVENESS_MAX + 1] = {340, 270, 200, 155, 130, 110,
                                                             90,  70,  50,  30,  10};
    require(level <= RESPONSIVENESS_MAX);
    return signals[level];
}

unsigned responsiveness_send_signals(unsigned level)
{
    static const unsigned signals[RESPONSIVENESS_MAX + 1] = {1000, 800, 600, 450, 350, 300,
                                                             250,  200, 170, 135, 70};
    require(level <= RESPONSIVENESS_MAX);
    return signals[level];
}
