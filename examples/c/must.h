#include <stdio.h>
#include <stdlib.h>

#include "ferry.h"

/* Ends the program at an error. */
static inline ferry_status must(ferry_status status) {
	if (status < 0) {
		fprintf(stderr, "%s\n", ferry_error_message());
		exit(1);
	}
	return status;
}
