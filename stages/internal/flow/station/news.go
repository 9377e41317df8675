package station

import (
	"github.com/etastream/etastream/internal/feature/basis"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/event/cells"
	"github.com/etastream/etastream/stages/internal/learn"
)

// News is what has changed of the things that all stations must know. A basis is sent only when it is new.
type News struct {
	Columns cells.Columns `cbor:",omitempty"`

	Outlook      *learn.Outlook `cbor:",omitempty"`
	OutlookBasis []byte         `cbor:",omitempty"`

	Live *live `cbor:",omitempty"`
}

// live is the model that gives the inline scores. It has no update if there is none.
type live struct {
	Update, Basis []byte
	Asks          predict.Asks
}

// Herald keeps track of what the stations have been told. The zero value has told nothing.
type Herald struct {
	news      *News
	columns   int
	outlook   *learn.Outlook
	liveBasis *basis.Basis
}

func (h *Herald) pending() *News {
	if h.news == nil {
		h.news = &News{}
	}
	return h.news
}

// Serve adds a live model, or nil, to the next news.
func (h *Herald) Serve(p *predict.Predictor, asks predict.Asks) (err error) {
	n := h.pending()
	if n.Live == nil {
		n.Live = &live{Asks: asks}
	}
	n.Live.Update = nil
	if p == nil {
		return nil
	}
	if p.Basis != h.liveBasis {
		h.liveBasis = p.Basis
		n.Live.Basis, err = p.Basis.Encode()
		if err != nil {
			return err
		}
	}
	n.Live.Update, err = p.Update.Encode()
	return err
}

// News returns nil if there is none.
func (h *Herald) News(columns cells.Columns, outlook *learn.Outlook) (news *News, err error) {
	if len(columns) > h.columns {
		h.pending().Columns, h.columns = columns, len(columns)
	}
	if outlook != nil && outlook != h.outlook {
		if h.outlook == nil || h.outlook.Basis != outlook.Basis {
			h.pending().OutlookBasis, err = outlook.Basis.Encode()
		}
		h.pending().Outlook, h.outlook = outlook, outlook
	}
	news, h.news = h.news, nil
	return news, err
}

// open returns the model, or nil. It keeps the last basis in its argument.
func (l *live) open(last **basis.Basis) (_ *predict.Predictor, err error) {
	if len(l.Basis) > 0 {
		*last, err = basis.Decode(l.Basis)
	}
	if len(l.Update) == 0 || err != nil {
		return nil, err
	}
	u, err := schemas.DecodeUpdate(l.Update)
	if err != nil {
		return nil, err
	}
	return predict.New(*last, u)
}
