package badinput

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMarkSurvivesWrapping(t *testing.T) {
	err := fmt.Errorf("loading: %w", errors.Join(io.EOF, Mark(io.ErrClosedPipe)))
	assert.True(t, Is(err))
	assert.ErrorIs(t, err, io.ErrClosedPipe)
	assert.False(t, Is(io.EOF))
	assert.NoError(t, Mark(nil))
	assert.NoError(t, In("a.yaml", nil))
}

func TestInPlacesEveryFault(t *testing.T) {
	one, two := errors.New("one"), errors.New("two")
	err := In("a.yaml", In("pool", Mark(errors.Join(one, two))))
	assert.EqualError(t, err, "a.yaml: pool: one\na.yaml: pool: two")
	assert.True(t, Is(err))
	assert.EqualError(t, In("a.yaml", fmt.Errorf("%w, then %w", one, two)), "a.yaml: one, then two")
}
