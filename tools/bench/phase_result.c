#include "bench/phase_result.h"

static const double BOTTLENECK_BUSY_SHARE = 0.9;
static const double RATE_KEPT_SHARE = 0.97;

bool phase_result_is_client_bound(const struct phase_result *result)
{
    /* An open loop that keeps its rate may be busy all the time, with small batches, and still have room. */
    double offered = result->offered_ops_per_sec;
    bool kept_rate = offered > 0 && result->ops_per_sec >= RATE_KEPT_SHARE * offered;
    return result->client_busy >= BOTTLENECK_BUSY_SHARE && !kept_rate;
}

json_t *phase_result_json(const struct phase_result *result)
{
    json_t *json = json_pack(
        "{s:s, s:f, s:I, s:I, s:f, s:f, s:I, s:I, s:I, s:f, s:f, s:f, s:f, s:f, s:f, s:f, s:b}",          //
        "name", result->name, "seconds", result->seconds,                                                 //
        "ops", (json_int_t)result->ops, "transactions", (json_int_t)result->transactions,                 //
        "ops_per_sec", result->ops_per_sec,                                                               //
        "transactions_per_sec", result->seconds > 0 ? (double)result->transactions / result->seconds : 0, //
        "errors", (json_int_t)result->errors, "wrong_values", (json_int_t)result->wrong_values,           //
        "retries", (json_int_t)result->retries,                                                           //
        "p50_us", result->p50_us, "p90_us", result->p90_us, "p99_us", result->p99_us,                     //
        "p999_us", result->p999_us, "max_us", result->max_us,                                             //
        "client_busy", result->client_busy, "client_ns_per_op", result->client_ns_per_op,                 //
        "client_bottleneck", phase_result_is_client_bound(result));
    if (result->offered_ops_per_sec > 0) {
        json_object_set_new(json, "offered_ops_per_sec", json_real(result->offered_ops_per_sec));
        json_object_set_new(json, "unsent", json_integer((json_int_t)result->unsent));
    }
    if (result->tatp.is_present)
        tatp_result_add_json(&result->tatp, json);
    if (result->errors)
        json_object_set_new(json, "first_error", json_string(result->first_error));
    return json;
}
