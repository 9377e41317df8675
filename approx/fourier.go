package approx

import (
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
)

// Fourier returns random Fourier features for a Gaussian, Laplacian or Matérn
// kernel on dim inputs. Each frequency gives a cosine and a sine, so an odd
// number of features is rounded up. Frequencies of the Gaussian and Matérn
// kernels, whose spectra are isotropic, come in orthogonal blocks, which lowers
// the variance and adds no bias.
func Fourier(k Kernel, dim, features int, seed uint64) (*Map, error) {
	if err := k.validate(); err != nil {
		return nil, err
	}
	if k.Type != Gaussian && k.Type != Laplacian && k.Type != Matern {
		return nil, fmt.Errorf("a %s kernel has no Fourier features", k.Type)
	}
	if dim < 1 || features < 1 {
		return nil, fmt.Errorf("cannot make %d Fourier features of %d inputs", features, dim)
	}
	count := (features + 1) / 2
	m := &Map{Kernel: k, Dim: dim, Rank: 2 * count, Scale: 1 / math.Sqrt(float64(count))}
	random := rand.New(rand.NewPCG(seed, 0x666f7572696572))
	var block [][]float64
	for range count {
		omega := make([]float64, dim)
		length := 1.0
		if k.Type == Laplacian {
			for i := range omega {
				omega[i] = math.Tan(math.Pi * (random.Float64() - 0.5))
			}
		} else {
			if len(block) == dim {
				block = block[:0]
			}
			orthogonalDirection(omega, block, random)
			block = append(block, omega)
			length = chi(dim, random)
		}
		if k.Type == Matern { // Student's t with 2ν degrees of freedom
			length *= math.Sqrt(2*k.Nu) / chi(int(2*k.Nu), random)
		}
		for _, v := range omega {
			m.Frequencies = append(m.Frequencies, float32(v*length/k.Bandwidth))
		}
	}
	return m, nil
}

// orthogonalDirection draws a unit vector orthogonal to the given unit vectors.
func orthogonalDirection(dst []float64, others [][]float64, random *rand.Rand) {
	for i := range dst {
		dst[i] = random.NormFloat64()
	}
	for _, other := range others {
		floats.AddScaled(dst, -floats.Dot(dst, other), other)
	}
	floats.Scale(1/floats.Norm(dst, 2), dst)
}

func chi(freedom int, random *rand.Rand) float64 {
	var sum float64
	for range freedom {
		z := random.NormFloat64()
		sum += z * z
	}
	return math.Sqrt(sum)
}
