"""The whole product on simulated data."""

from strainwise.demo.steps import Part, fresh_folder, tour

__all__ = ["Part", "fresh_folder", "tour"]
