package external

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/randfill"

	"github.com/tenure-project/tenure/providers"
	pb "github.com/tenure-project/tenure/providers/external/internal/providerv1"
)

// survives fills every field, so that one added to the contract and not to the protocol fails here.
func survives[T any, Message proto.Message](t *testing.T, encode func(T) Message, decode func(Message) (T, error)) {
	t.Helper()
	filler := randfill.NewWithSeed(1).NilChance(0.2).NumElements(1, 2).Funcs(
		func(v *time.Time, c randfill.Continue) { *v = time.Unix(1+c.Int63n(4e9), c.Int63n(1e9)).UTC() },
		func(v *resource.Quantity, c randfill.Continue) {
			*v = *resource.NewMilliQuantity(c.Int63n(1e12), resource.DecimalSI)
		},
		func(v *providers.State, c randfill.Continue) { *v = states[pb.Instance_State(1+c.Intn(len(states)))] },
		func(v *corev1.Taint, c randfill.Continue) { c.FillNoCustom(v); v.TimeAdded = nil },
	)
	semantic := equality.Semantic.Copy()
	require.NoError(t, semantic.AddFunc(time.Time.Equal))
	for range 50 {
		var sent T
		filler.Fill(&sent)
		message := encode(sent)
		wire, err := proto.Marshal(message)
		require.NoError(t, err)
		require.NoError(t, proto.Unmarshal(wire, message))
		received, err := decode(message)
		require.NoError(t, err)
		require.True(t, semantic.DeepEqual(sent, received), "sent %+v\nreceived %+v", sent, received)
	}
}

func TestEveryFieldCrossesTheWire(t *testing.T) {
	survives(t, encodeLaunch, decodeLaunch)
	survives(t, encodeOffering, decodeOffering)
	survives(t, encodeInstance, func(m *pb.Instance) (providers.Instance, error) { return decodeInstance(m), nil })
	survives(t, encodeCapabilities, func(m *pb.GetCapabilitiesResponse) (providers.Capabilities, error) { return decodeCapabilities(m), nil })
}

func TestErrorsKeepTheirKindAndWords(t *testing.T) {
	for _, known := range errorKinds {
		sent := fmt.Errorf("%w: in zone a", known.err)
		assert.ErrorIs(t, decodeError(encodeError(sent)), known.err)
		assert.EqualError(t, decodeError(encodeError(sent)), sent.Error())
	}
	assertUnknown(t, decodeError(encodeError(errors.New("not found"))))
	assertUnknown(t, decodeError(&pb.Error{Kind: 99}))
	_, err := proto.Marshal(encodeError(errors.New("\xff")))
	assert.NoError(t, err)
}

func TestRefusalsComeBesideAnError(t *testing.T) {
	refusals := []providers.Refusal{{CapacityType: providers.Spot, Warning: "raise the quota"}}
	answer, err := serveLaunch(t.Context(), &pb.LaunchRequest{}, func(context.Context, providers.LaunchRequest) (providers.Instance, error) {
		return providers.Instance{Refusals: refusals}, providers.ErrNoCapacity
	})
	require.NoError(t, err)
	instance, err := launched(answer, decodeError(answer.GetError()))
	require.ErrorIs(t, err, providers.ErrNoCapacity)
	assert.Equal(t, refusals, instance.Refusals)
}

func TestWhatAProgramLeavesUnsaidMeansNothing(t *testing.T) {
	assert.Equal(t, providers.Instance{ID: "i-1"}, decodeInstance(&pb.Instance{Id: "i-1", State: 99, LaunchedAt: &timestamppb.Timestamp{}}))
	offering, err := decodeOffering(&pb.Offering{Choice: &pb.Choice{CapacityType: providers.OnDemand}, Price: 1})
	require.NoError(t, err)
	assert.Equal(t, []bool{true, true}, []bool{offering.Reservation == "", offering.Until.IsZero()}, "a program from before capacity reservations offers none")
}

func TestAnImpossibleOfferingIsRefused(t *testing.T) {
	_, err := decodeOffering(&pb.Offering{Price: math.NaN()})
	assert.ErrorContains(t, err, "the price is NaN")
	_, err = decodeOffering(&pb.Offering{Allocatable: map[string]string{"memory": "8 GB"}})
	assert.ErrorContains(t, err, `allocatable memory is "8 GB"`)
}
