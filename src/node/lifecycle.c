#include "node/lifecycle.h"

#include "node/assembly.h"

bool lifecycle_start(struct lifecycle *lifecycle, struct platform *platform, struct pipeline *pipeline,
                     struct failure *failure)
{
    const struct crew *crews[] = {&pipeline->shape->crew, &pipeline->lasting.io_crew,
                                  &pipeline->lasting.rep_crew};
    struct threads *started[COUNT_OF(crews)] = {0};
    size_t count = 0;
    for (; count < COUNT_OF(crews) && crews[count]->worker_count; count++) {
        if ((started[count] = platform->start_threads(platform, crews[count], failure)))
            continue;
        while (count-- > 0)
            started[count]->end(started[count]);
        return false;
    }
    while (count-- > 0)
        started[count]->resume(started[count]);
    *lifecycle = (struct lifecycle){platform, pipeline, started[0], started[1], started[2]};
    return true;
}

static void end_if_there(struct threads *threads)
{
    if (threads) {
        threads->pause(threads);
        threads->end(threads);
    }
}

void lifecycle_stop(struct lifecycle *lifecycle)
{
    struct threads *threads = lifecycle->threads;
    threads->pause(threads);
    end_if_there(lifecycle->rep_thread);
    end_if_there(lifecycle->io_thread);
    assembly_settle(lifecycle->pipeline);
    assembly_close_connections(lifecycle->pipeline);
    assembly_finish_files(lifecycle->pipeline);
    threads->end(threads);
}
