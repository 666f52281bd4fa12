#include "cli/input/source.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <apr_fnmatch.h>
#include <apr_strings.h>
#include <apr_uri.h>

#include "model/human.h"

/* Long enough for a loaded server, short enough that a dead one does not stall a script. */
enum { DEFAULT_TIMEOUT_SECONDS = 30 };
enum { CHUNK_BYTES = 64 * 1024 };
enum { HTTP_OK = 200, HTTP_SEE_OTHER = 303, HTTP_UNAUTHORIZED = 401 };
enum { NETRC_FILE = MT_FIRST_LONG_OPTION, CACERT, CERT, KEY, INSECURE, TIMEOUT };

typedef struct {
    FILE *stream; /* grows `bytes` */
    char *bytes;
    size_t length, received_bytes, limit_bytes;
} received;

static const struct argp_option flags[] = {
    {"user", 'u', "NAME:PASSWORD", 0, "Basic authentication (default: from ~/.netrc)", 0},
    {"netrc-file", NETRC_FILE, "FILE", 0, "Take name and password from FILE", 0},
    {"cacert", CACERT, "FILE", 0, "Trust the certificates in FILE", 0},
    {"cert", CERT, "FILE", 0, "Client certificate", 0},
    {"key", KEY, "FILE", 0, "Its private key", 0},
    {"insecure", INSECURE, NULL, 0, "Do not verify the server's certificate", 0},
    {"timeout", TIMEOUT, "DURATION", 0, "Give up on a request after this long (default: 30s)", 0},
    {0}};

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    mt_source_options *options = state->input;
    switch (key) {
    case 'u':
        options->user = value;
        return 0;
    case NETRC_FILE:
        options->netrc_file = value;
        return 0;
    case CACERT:
        options->ca_file = value;
        return 0;
    case CERT:
        options->certificate_file = value;
        return 0;
    case KEY:
        options->key_file = value;
        return 0;
    case INSECURE:
        options->insecure = true;
        return 0;
    case TIMEOUT:
        options->timeout_seconds = mt_duration_option("--timeout", value);
        if (!options->timeout_seconds) {
            mt_fail("--timeout must be at least 1s");
        }
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp mt_source_argp = {.options = flags, .parser = parse_flag};

bool mt_source_is_url(const char *source)
{
    return !strncasecmp(source, "http://", strlen("http://")) ||
           !strncasecmp(source, "https://", strlen("https://"));
}

const char *mt_source_label(apr_pool_t *pool, const char *source)
{
    if (!mt_source_is_url(source)) {
        return strcmp(source, "-") ? source : "standard input";
    }
    apr_uri_t uri;
    if (apr_uri_parse(pool, source, &uri) != APR_SUCCESS) {
        return "a malformed URL";
    }
    return apr_uri_unparse(pool, &uri, APR_URI_UNP_OMITUSERINFO);
}

const char *mt_source_with_query(apr_pool_t *pool, const char *source, const char *parameter)
{
    if (!mt_source_is_url(source)) {
        return source;
    }
    const char *url = apr_pstrndup(pool, source, strcspn(source, "#"));
    return apr_pstrcat(pool, url, strchr(url, '?') ? "&" : "?", parameter, NULL);
}

static apr_status_t release_transfer(void *transfer)
{
    curl_easy_cleanup(transfer);
    return APR_SUCCESS;
}

/* By libcurl's own reading of the URL, since that decides where the request goes. */
static bool is_on_this_machine(const char *url)
{
    static const char *const names[] = {"localhost", "localhost.", "*.localhost",
                                        "\\[::1]",   "\\[::]",     "\\[::ffff:127.*]"};
    CURLU *parts = curl_url();
    char *host = NULL;
    struct in_addr address;
    bool is_here = false;
    if (!curl_url_set(parts, CURLUPART_URL, url, 0) &&
        !curl_url_get(parts, CURLUPART_HOST, &host, 0)) {
        is_here =
            inet_aton(host, &address) && (!address.s_addr || inet_netof(address) == IN_LOOPBACKNET);
        for (size_t i = 0; i < MT_COUNT_OF(names); i++) {
            is_here |= apr_fnmatch(names[i], host, APR_FNM_CASE_BLIND) == APR_SUCCESS;
        }
    }
    curl_free(host);
    curl_url_cleanup(parts);
    return is_here;
}

CURL *mt_source_transfer(apr_pool_t *pool, const mt_source_options *options, const char *url)
{
    CURL *transfer = curl_easy_init();
    if (!transfer) {
        mt_fail("libcurl does not start");
    }
    apr_pool_cleanup_register(pool, transfer, release_transfer, apr_pool_cleanup_null);
    int64_t seconds = options->timeout_seconds ? options->timeout_seconds : DEFAULT_TIMEOUT_SECONDS;
    curl_easy_setopt(transfer, CURLOPT_URL, url);
    curl_easy_setopt(transfer, CURLOPT_USERAGENT, "memtrack/" PACKAGE_VERSION);
    curl_easy_setopt(transfer, CURLOPT_TIMEOUT, (long)seconds);
    curl_easy_setopt(transfer, CURLOPT_USERPWD, options->user);
    curl_easy_setopt(transfer, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
    curl_easy_setopt(transfer, CURLOPT_NETRC_FILE, options->netrc_file);
    curl_easy_setopt(transfer, CURLOPT_SSLCERT, options->certificate_file);
    curl_easy_setopt(transfer, CURLOPT_SSLKEY, options->key_file);
    /* A proxy would get the password, and would reach its own loopback rather than ours. */
    if (is_on_this_machine(url)) {
        curl_easy_setopt(transfer, CURLOPT_PROXY, "");
    }
    if (options->ca_file) {
        curl_easy_setopt(transfer, CURLOPT_CAINFO, options->ca_file);
    }
    if (options->insecure) {
        curl_easy_setopt(transfer, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(transfer, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    return transfer;
}

/* Takes fewer bytes than offered once past the limit, which ends the reading. */
static size_t collect(char *bytes, size_t size, size_t count, void *target)
{
    received *self = target;
    self->received_bytes += size * count;
    return self->received_bytes > self->limit_bytes ? 0 : fwrite(bytes, size, count, self->stream);
}

static const char *read_url(apr_pool_t *pool, const mt_source_options *options, const char *url,
                            received *into)
{
    char *detail = apr_pcalloc(pool, CURL_ERROR_SIZE);
    CURL *transfer = mt_source_transfer(pool, options, url);
    curl_easy_setopt(transfer, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(transfer, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, into);
    CURLcode result = curl_easy_perform(transfer);
    long status = 0;
    const char *elsewhere = NULL, *problem = NULL;
    curl_easy_getinfo(transfer, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(transfer, CURLINFO_REDIRECT_URL, &elsewhere);
    if (result != CURLE_OK) {
        problem = *detail ? detail : curl_easy_strerror(result);
    }
    else if (elsewhere) {
        problem = apr_pstrcat(pool, "redirects to ", mt_source_label(pool, elsewhere), NULL);
    }
    else if (status != HTTP_OK) {
        problem = apr_psprintf(pool, "HTTP status %ld%s", status,
                               status == HTTP_UNAUTHORIZED ? "; see --user" : "");
    }
    apr_pool_cleanup_run(pool, transfer, release_transfer);
    return problem;
}

int mt_source_open(const char *path)
{
    return strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
}

const char *mt_gzip_problem(gzFile file)
{
    int error = Z_OK;
    gzerror(file, &error);
    return error == Z_OK          ? NULL
           : error == Z_ERRNO     ? strerror(errno)
           : error == Z_BUF_ERROR ? "its gzip data is cut off"
                                  : "its gzip data is corrupt";
}

static const char *read_file(const char *path, bool keeps_gzip, received *into)
{
    int descriptor = mt_source_open(path);
    if (descriptor < 0) {
        return strerror(errno);
    }
    gzFile file = gzdopen(descriptor, "rb");
    char chunk[CHUNK_BYTES];
    ssize_t length = 0;
    do {
        length =
            keeps_gzip ? read(descriptor, chunk, sizeof chunk) : gzread(file, chunk, sizeof chunk);
    } while (length > 0 && collect(chunk, 1, (size_t)length, into) == (size_t)length);
    const char *problem = mt_gzip_problem(file);
    problem = problem || !length ? problem : strerror(errno);
    gzclose(file);
    return problem;
}

static apr_status_t release_bytes(void *bytes)
{
    free(bytes);
    return APR_SUCCESS;
}

const char *mt_source_read(apr_pool_t *pool, const mt_source_options *options, const char *source,
                           size_t limit_bytes, mt_source_content *content)
{
    received into = {.limit_bytes = limit_bytes};
    into.stream = open_memstream(&into.bytes, &into.length);
    if (!into.stream) {
        mt_fail("out of memory");
    }
    const char *problem = mt_source_is_url(source) ? read_url(pool, options, source, &into)
                                                   : read_file(source, options->keeps_gzip, &into);
    (void)fclose(into.stream);
    apr_pool_cleanup_register(pool, into.bytes, release_bytes, apr_pool_cleanup_null);
    *content = (mt_source_content){into.bytes, into.length};
    if (into.received_bytes > limit_bytes) {
        problem = apr_pstrcat(pool, "larger than the limit of ",
                              mt_human_bytes(pool, (int64_t)limit_bytes), NULL);
    }
    return problem ? apr_pstrcat(pool, mt_source_label(pool, source), ": ", problem, NULL) : NULL;
}

const char *mt_source_post(apr_pool_t *pool, const mt_source_options *options, const char *url,
                           const char *form)
{
    char answer[CURL_ERROR_SIZE] = "";
    received into = {.limit_bytes = sizeof answer - 1,
                     .stream = fmemopen(answer, sizeof answer - 1, "w")};
    CURL *transfer = mt_source_transfer(pool, options, url);
    curl_easy_setopt(transfer, CURLOPT_POSTFIELDS, form);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, &into);
    CURLcode result = curl_easy_perform(transfer);
    long status = 0;
    curl_easy_getinfo(transfer, CURLINFO_RESPONSE_CODE, &status);
    (void)fclose(into.stream);
    answer[strcspn(answer, "<\n")] = '\0';
    const char *problem = status == HTTP_SEE_OTHER ? NULL
                          : !status                ? curl_easy_strerror(result)
                          : *answer                ? answer
                                                   : apr_psprintf(pool, "HTTP status %ld", status);
    return problem ? apr_pstrcat(pool, mt_source_label(pool, url), ": ", problem, NULL) : NULL;
}
