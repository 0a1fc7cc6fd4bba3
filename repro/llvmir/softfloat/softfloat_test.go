package softfloat_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/backend-triage/triagebot/repro/llvmir/softfloat"
)

func generateDouble(random *rand.Rand) float64 {
	edges := []float64{0, 0.5, 1, 1.5, 2.5, math.Inf(1), math.NaN(), math.MaxFloat64, 5e-324, 0x1p-1022, 0x1p-149, 0x1.ffffffp127}
	sign := float64(1 - 2*random.IntN(2))
	switch random.IntN(3) {
	case 0:
		return sign * edges[random.IntN(len(edges))]
	case 1:
		return sign * math.Ldexp(random.Float64(), random.IntN(60)-30)
	}
	return math.Float64frombits(random.Uint64())
}

func TestArithmeticMatchesHardware(t *testing.T) {
	double, _ := softfloat.FindFormat("double")
	single, _ := softfloat.FindFormat("float")
	decode := func(x float64) *big.Float { return double.Decode(new(big.Int).SetUint64(math.Float64bits(x))) }
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		a, b, c := generateDouble(random), generateDouble(random), generateDouble(random)
		x, y, z := decode(a), decode(b), decode(c)
		for _, test := range []struct {
			name     string
			actual   *big.Float
			expected float64
		}{
			{"add", softfloat.Add(x, y), a + b},
			{"multiply", softfloat.Multiply(x, y), a * b},
			{"divide", softfloat.Divide(x, y), a / b},
			{"remainder", softfloat.Remainder(x, y), math.Mod(a, b)},
			{"fma", softfloat.Add(softfloat.Multiply(x, y), z), math.FMA(a, b, c)},
			{"sqrt", softfloat.SquareRoot(x), math.Sqrt(a)},
			{"floor", softfloat.RoundToIntegral(x, big.ToNegativeInf), math.Floor(a)},
			{"ceil", softfloat.RoundToIntegral(x, big.ToPositiveInf), math.Ceil(a)},
			{"round", softfloat.RoundToIntegral(x, big.ToNearestAway), math.Round(a)},
			{"roundeven", softfloat.RoundToIntegral(x, big.ToNearestEven), math.RoundToEven(a)},
			{"narrow", single.Decode(single.Encode(x)), float64(float32(a))},
		} {
			actual := math.Float64frombits(double.Encode(test.actual).Uint64())
			if math.Float64bits(actual) != math.Float64bits(test.expected) && (!math.IsNaN(actual) || !math.IsNaN(test.expected)) {
				t.Fatalf("%s(%x, %x, %x) = %x, expected %x", test.name, a, b, c, actual, test.expected)
			}
		}
	}
}
