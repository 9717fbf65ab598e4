# Copies a dlpack.h of version 1.x to ${weft_dlpack_dir}/dlpack: the system's, else PyTorch's, else a downloaded one.
# The copy keeps the other headers of its folder off the include path. This file also runs as a script, for the linter.
cmake_minimum_required(VERSION 3.25)

function(weft_is_dlpack_1 result header)
  file(STRINGS ${header} version REGEX "^#define DLPACK_MAJOR_VERSION 1$")
  if(NOT version)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

find_file(WEFT_DLPACK_HEADER dlpack/dlpack.h PATHS /usr/local/include /usr/include VALIDATOR weft_is_dlpack_1
  DOC "A dlpack.h of version 1.x, for the tests")

if(NOT WEFT_DLPACK_HEADER AND WEFT_TORCH_PYTHON)
  execute_process(
    COMMAND ${WEFT_TORCH_PYTHON} -c "from torch.utils.cpp_extension import include_paths; print(*include_paths(), sep=';')"
    OUTPUT_VARIABLE weft_torch_includes
    OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND_ERROR_IS_FATAL ANY)
  find_file(WEFT_DLPACK_HEADER ATen/dlpack.h PATHS ${weft_torch_includes} NO_DEFAULT_PATH VALIDATOR weft_is_dlpack_1)
endif()

set(weft_dlpack_copy ${weft_dlpack_dir}/dlpack/dlpack.h)
if(WEFT_DLPACK_HEADER)
  configure_file(${WEFT_DLPACK_HEADER} ${weft_dlpack_copy} COPYONLY)
elseif(NOT EXISTS ${weft_dlpack_copy})
  message(STATUS "weft: no dlpack.h of version 1.x is installed, so fetching one")
  file(DOWNLOAD https://raw.githubusercontent.com/dmlc/dlpack/v1.1/include/dlpack/dlpack.h ${weft_dlpack_copy}
    TLS_VERIFY ON INACTIVITY_TIMEOUT 30 STATUS weft_download)
  if(NOT weft_download MATCHES "^0;")
    file(REMOVE ${weft_dlpack_copy})
    # The library does not need the header, so a plain build with no network goes on.
    set(weft_severity WARNING)
    if(WEFT_WARNINGS_AS_ERRORS)
      set(weft_severity FATAL_ERROR)
    endif()
    message(${weft_severity} "weft: the DLPack tests cannot be built, since fetching dlpack.h failed (${weft_download}). "
      "Set WEFT_DLPACK_HEADER to one of version 1.x, or WEFT_TORCH_PYTHON to a Python with PyTorch.")
  endif()
endif()
