
; Restoring division of integers twice as wide as a register.

define internal $integer @divide($integer %dividend, $integer %divisor, i1 %returnsRemainder) #0 {
entry:
  br label %step
step:
  %count = phi i32 [0, %entry], [%nextCount, %step]
  %quotient = phi $integer [%dividend, %entry], [%nextQuotient, %step]
  %remainder = phi $integer [0, %entry], [%nextRemainder, %step]
  %topBit = icmp slt $integer %quotient, 0
  %carry = icmp slt $integer %remainder, 0
  %lowBit = zext i1 %topBit to $integer
  %doubled = shl $integer %remainder, 1
  %partial = or $integer %doubled, %lowBit
  %isLarger = icmp uge $integer %partial, %divisor
  %subtracts = or i1 %isLarger, %carry
  %reduced = sub $integer %partial, %divisor
  %nextRemainder = select i1 %subtracts, $integer %reduced, $integer %partial
  %digit = zext i1 %subtracts to $integer
  %shifted = shl $integer %quotient, 1
  %nextQuotient = or $integer %shifted, %digit
  %nextCount = add i32 %count, 1
  %done = icmp eq i32 %nextCount, $width
  br i1 %done, label %exit, label %step
exit:
  %result = select i1 %returnsRemainder, $integer %nextRemainder, $integer %nextQuotient
  ret $integer %result
}

; The result is negative if %sign is.
define internal $integer @divideSigned($integer %dividend, $integer %divisor, $integer %sign, i1 %returnsRemainder) #0 {
  %x = call $integer @llvm.abs.$integer($integer %dividend, i1 false)
  %y = call $integer @llvm.abs.$integer($integer %divisor, i1 false)
  %magnitude = call $integer @divide($integer %x, $integer %y, i1 %returnsRemainder)
  %isNegative = icmp slt $integer %sign, 0
  %negated = sub $integer 0, %magnitude
  %result = select i1 %isNegative, $integer %negated, $integer %magnitude
  ret $integer %result
}

define weak $integer @__udiv$mode3($integer %dividend, $integer %divisor) #0 {
  %quotient = call $integer @divide($integer %dividend, $integer %divisor, i1 false)
  ret $integer %quotient
}

define weak $integer @__umod$mode3($integer %dividend, $integer %divisor) #0 {
  %remainder = call $integer @divide($integer %dividend, $integer %divisor, i1 true)
  ret $integer %remainder
}

define weak $integer @__div$mode3($integer %dividend, $integer %divisor) #0 {
  %sign = xor $integer %dividend, %divisor
  %quotient = call $integer @divideSigned($integer %dividend, $integer %divisor, $integer %sign, i1 false)
  ret $integer %quotient
}

define weak $integer @__mod$mode3($integer %dividend, $integer %divisor) #0 {
  %remainder = call $integer @divideSigned($integer %dividend, $integer %divisor, $integer %dividend, i1 true)
  ret $integer %remainder
}

declare $integer @llvm.abs.$integer($integer, i1)
