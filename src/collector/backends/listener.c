#include "collector/backends/listener.h"

int mt_agents_listener = -1;
