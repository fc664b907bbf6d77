import axios from 'axios';
import { httpOrigin } from '../servers.ts';

const origin = httpOrigin();

axios.defaults.headers.common['X-Shop'] = 'north';
axios.interceptors.request.use((config) => ({ ...config, params: { page: 2 } }));
axios.interceptors.response.use((response) => response.data);

export const rows = ['tea', 'jam'];
export const compute = (item: string) => axios.get(`${origin}/${item}`, { proxy: false });
