; The memory functions that compilers call. Accesses are volatile, so that no loop becomes a call of itself.

define weak i8* @memmove(i8* %destination, i8* %source, $size %count) #0 {
entry:
  %forward = icmp ult i8* %destination, %source
  br label %test
test:
  %copied = phi $size [0, %entry], [%next, %copy]
  %done = icmp eq $size %copied, %count
  br i1 %done, label %exit, label %copy
copy:
  %next = add $size %copied, 1
  %reversed = sub $size %count, %next
  %offset = select i1 %forward, $size %copied, $size %reversed
  %read = getelementptr i8, i8* %source, $size %offset
  %written = getelementptr i8, i8* %destination, $size %offset
  %byte = load volatile i8, i8* %read
  store volatile i8 %byte, i8* %written
  br label %test
exit:
  ret i8* %destination
}

define weak i8* @memcpy(i8* %destination, i8* %source, $size %count) #0 {
  %result = call i8* @memmove(i8* %destination, i8* %source, $size %count) nobuiltin
  ret i8* %result
}

define weak i8* @memset(i8* %destination, i32 %value, $size %count) #0 {
entry:
  %byte = trunc i32 %value to i8
  br label %test
test:
  %offset = phi $size [0, %entry], [%next, %fill]
  %done = icmp eq $size %offset, %count
  br i1 %done, label %exit, label %fill
fill:
  %written = getelementptr i8, i8* %destination, $size %offset
  store volatile i8 %byte, i8* %written
  %next = add $size %offset, 1
  br label %test
exit:
  ret i8* %destination
}
