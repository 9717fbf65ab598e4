// What the manual's C blocks take for granted.
#include <stdio.h>
#include <weft/weft.h>

extern int64_t rows, columns;
extern void *a_data, *b_data, *workspace, *stream;
extern const weft_tensor *grad_output, *input, *weight, *running_mean, *running_var, *save_mean, *save_invstd;
extern const weft_tensor *grad_input, *grad_weight, *grad_bias;
extern const bool training, output_mask[3];
extern double eps;
extern size_t workspace_size;
extern weft_executor* executor;
