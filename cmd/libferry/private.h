/* What the library's Go and C parts share, and the calls of Python's ferry.nixl. None of it is for users. */
#include <stdlib.h>

#include "ferry.h"

/* Takes over text from malloc. */
void goferry_set_message(char *text);

/* ferry_release for finalisers, which may have nothing to release. */
void ferry_private_drop(ferry_handle handle);

/* These return NIXL's statuses. unread and status are words that the library sets until their handles are released. */
ferry_status ferry_private_nixl_new(const char *name, const char *devices, int32_t *unread, ferry_handle *agent);
/* call is a JSON array of a method's name and its arguments. */
ferry_status ferry_private_nixl_call(ferry_handle handle, const char *call, char **json);
/* A row has 3 or 5 numbers. */
ferry_status ferry_private_nixl_prepare(ferry_handle agent, const char *name, int kind, const uint64_t *rows, size_t count, size_t width, int warm, ferry_handle *list);
ferry_status ferry_private_nixl_transfer(int op, const ferry_blocks *local, const ferry_blocks *remote, const void *notification, size_t length,
                                         int32_t *status, ferry_handle *transfer);
ferry_status ferry_private_nixl_post(ferry_handle transfer, const void *notification, size_t length);
