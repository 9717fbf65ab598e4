# The library exports the header's functions, and nothing else.
execute_process(COMMAND ${NM} --dynamic --defined-only ${LIBRARY} OUTPUT_VARIABLE table COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^ \n]+\n" exported "${table}")
list(TRANSFORM exported STRIP)

file(READ ${HEADER} header)
string(REGEX MATCHALL "weft_[a-z_]+[(]" declared "${header}")
list(TRANSFORM declared REPLACE "[(]" "")

list(SORT exported)
list(SORT declared)
if(NOT declared OR NOT exported STREQUAL declared)
  message(FATAL_ERROR "The header declares\n${declared}\nbut the library exports\n${exported}")
endif()
