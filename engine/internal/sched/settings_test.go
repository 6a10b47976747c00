package sched

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheSameSettingsAgainKeepTheLimitOnWorkUnderWay(t *testing.T) {
	settings := Settings{ProcessIOLimit: 1}
	defer Configure(Configure(settings))
	err := IO(t.Context(), LocalIODepth, 1, func(context.Context, int) error {
		Configure(settings)
		other, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		return IO(other, LocalIODepth, 1, func(context.Context, int) error { return nil })
	})
	require.ErrorIs(t, err, context.DeadlineExceeded)
}
