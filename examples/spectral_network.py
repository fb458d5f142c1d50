"""From epochs to a conditional spectral network with statistics.

python examples/spectral_network.py                       # simulated epochs
python examples/spectral_network.py subject-epo.fif       # or .set, .npz, or a folder that holds one
python examples/spectral_network.py subject-epo.fif --channels Fz Cz Pz Oz --out results
"""

import argparse
from pathlib import Path

import causalinfo as ci

BANDS = {"theta": (4, 8), "alpha": (8, 13), "beta": (13, 30)}


def simulated_epochs() -> ci.TimeSeries:
    """A 10 Hz rhythm at Oz drives Pz, which drives Cz. Fz takes no part."""
    first_lag = [[1.6, 0.15, 0, 0], [0, 0.5, 0.3, 0], [0, 0, 0.4, 0], [0, 0, 0, 0.6]]
    second_lag = [[-0.82, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]]
    trials = ci.simulate.VARProcess([first_lag, second_lag]).sample(256, trials=60, rng=0)
    return ci.TimeSeries(trials, names=["Oz", "Pz", "Cz", "Fz"], sfreq=128)


def read_epochs(path: Path) -> ci.TimeSeries:
    held = (each for each in sorted(path.glob("*")) if each.suffix in (".fif", ".set", ".npz"))
    return ci.read(next(held, path))


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("epochs", nargs="?", type=Path)
parser.add_argument("--channels", nargs="+", help="the nodes; by default all but the eye channels")
parser.add_argument("--out", type=Path, help="a folder for the result, its table and its figure")
options = parser.parse_args()

epochs = read_epochs(options.epochs) if options.epochs else simulated_epochs()
eyes = [name for name in epochs.names if "EOG" in name.upper() and name not in (options.channels or ())]
spectrum = ci.spectral_granger(epochs, channels=options.channels, given=eyes, time_reversed=True)
print(spectrum)

# On the scalp, mixing alone makes many links significant. Those that turn round with time are safer.
bands = spectrum.bands({name: band for name, band in BANDS.items() if band[1] <= spectrum.frequencies[-1]})
links = bands.to_dataframe().query("significant")
robust = links.query("time_reversed_pvalue <= 0.05").sort_values("value", ascending=False)
print(f"\n{len(links)} links by band are significant, and {len(robust)} of them survive time reversal:")
columns = ["value", "adjusted_pvalue", "time_reversed", "time_reversed_pvalue"]
print(robust[columns].head(20).to_string(float_format="{:.2g}".format))

if options.out:
    options.out.mkdir(parents=True, exist_ok=True)
    spectrum.save(options.out / "spectrum.nc")
    spectrum.to_csv(options.out / "spectrum.csv")
    spectrum.plot().figure.savefig(options.out / "spectrum.png", dpi=130)
