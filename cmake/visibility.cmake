# Fit for a shared library, and hidden, so that two which contain weft do not bind to each other's copy.
function(weft_hide_symbols target)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    CUDA_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    CUDA_SEPARABLE_COMPILATION OFF)
endfunction()
