#include "tables/scan_spec.h"

#define KNOWN_FLAGS (BATON_WIRE_SCAN_DESCENDING | BATON_WIRE_SCAN_ABOVE_LOW | BATON_WIRE_SCAN_BELOW_HIGH)

static struct bytes after(struct bytes part, size_t length)
{
    return bytes_of(part.data + part.length, length);
}

bool scan_spec_parse(struct scan_spec *spec, uint32_t table, struct bytes key, struct bytes value)
{
    *spec = (struct scan_spec){.table = table, .partition_key = key};
    const struct baton_wire_scan *header = &spec->header;
    if (value.length < sizeof *header)
        return false;
    memcpy(&spec->header, value.data, sizeof *header);
    if (header->index[BATON_NAME_BYTES_MAX] || (header->flags & ~KNOWN_FLAGS) ||
        header->terms_length > BATON_TERMS_MAX * sizeof(struct baton_term) ||
        header->terms_length % sizeof(struct baton_term) ||
        (header->terms_length && header->columns_length) ||
        value.length != sizeof *header + header->low_length + header->high_length + header->columns_length +
                            header->filter_length + header->terms_length)
        return false;
    spec->low = bytes_of(value.data + sizeof *header, header->low_length);
    spec->high = after(spec->low, header->high_length);
    spec->columns = after(spec->high, header->columns_length);
    spec->filter = after(spec->columns, header->filter_length);
    spec->terms = after(spec->filter, header->terms_length);
    return scan_spec_is_ordered(spec) ||
           (spec->low.length == 0 && spec->high.length == 0 && header->flags == 0);
}
