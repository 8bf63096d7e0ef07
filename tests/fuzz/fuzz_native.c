/* The node's frame decoder, on a stream of any bytes: a frame lies within the input and the limits, and one
 * byte less of it is never a frame. */
#include "base/require.h"
#include "protocol/native.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_frame(struct bytes input, const struct native_frame *frame)
{
    require(frame->header.length >= sizeof frame->header && frame->header.length <= input.length);
    require(frame->key.length <= BATON_KEY_BYTES_MAX && frame->value.length <= BATON_VALUE_BYTES_MAX);
    require(frame->key.data == input.data + sizeof frame->header);
    require(frame->value.data == frame->key.data + frame->key.length);
    require(frame->value.data + frame->value.length == input.data + frame->header.length);

    struct native_frame cut;
    require(native_decode(bytes_of(input.data, frame->header.length - 1), &cut) == NATIVE_NEEDS_BYTES);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = bytes_of(data, size);
    if (native_decode_preamble(input) != NATIVE_FRAME)
        return 0;

    struct native_frame frame;
    enum native_result result = NATIVE_FRAME;
    for (size_t taken = sizeof(struct baton_wire_preamble); result == NATIVE_FRAME;
         taken = frame.header.length) {
        input = bytes_of(input.data + taken, input.length - taken);
        result = native_decode(input, &frame);
        if (result == NATIVE_FRAME)
            check_frame(input, &frame);
    }
    /* recv waits for what is asked, and skips a frame that is too large. Both must make progress. */
    require(result != NATIVE_NEEDS_BYTES || frame.header.length > input.length);
    require(result != NATIVE_TOO_LARGE || frame.header.length >= sizeof frame.header);
    return 0;
}
