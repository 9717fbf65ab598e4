set(weft_op_sources
  main.cpp tensors.cpp
  ops/adam_clip.cu ops/adam_lists.cu ops/add_rmsnorm.cu ops/channel_layernorm.cu ops/cross_entropy.cu ops/custom_op.cu
  ops/embedding.cu ops/gradient_gated.cu ops/gradient_square3.cu ops/lookups.cu ops/qk_norm.cu ops/rmsnorm_backward.cu
  ops/rope.cu ops/softmax_causal.cu ops/softmax_mask.cu ops/softmax_terms.cu ops/stencil.cu)

add_executable(weft_user_ops ${weft_op_sources} on_gpu.cu)
target_link_libraries(weft_user_ops PRIVATE weft::core)
weft_enable_warnings(weft_user_ops)

# The same checks on the host executor, for a machine with no GPU.
add_executable(weft_user_ops_host EXCLUDE_FROM_ALL ${weft_op_sources} on_host.cpp)
target_compile_definitions(weft_user_ops_host PRIVATE USER_OPS_ON_HOST)
target_link_libraries(weft_user_ops_host PRIVATE weft::core)
weft_enable_warnings(weft_user_ops_host)
