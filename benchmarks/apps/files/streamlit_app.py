"""A Streamlit app that offers a table of as many squares as its slider says."""

from pathlib import Path

import streamlit as st

st.title("Squares")
rows = st.slider("Rows", 1, 50, 10)
table = "n,square\n" + "".join(f"{n},{n * n}\n" for n in range(1, rows + 1))
Path("offered.csv").write_text(table)
st.write(f"The table has {rows} rows.")
st.download_button("Download CSV", table, "squares.csv", "text/csv")
