/* mod_memtrack: which URL uses the memory, whether it leaks or spikes, and which code did it. */
#include <httpd.h>
#include <http_config.h>

#pragma GCC visibility push(default)
AP_DECLARE_MODULE(memtrack) = {STANDARD20_MODULE_STUFF, .flags = 0};
#pragma GCC visibility pop
